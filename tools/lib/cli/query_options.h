/* The options that select a part of stored measurements, for the tools that read them.
 *
 *     struct question_options asked = {0};
 *     command.shared_options = question_options_table(&asked);
 *     options_parse(&command, argc, argv, NULL);
 *     struct question question = question_options_question(&asked, &files);
 */
#pragma once

#include "cli/options.h"
#include "fleet/client/remote.h"

struct question_options {
    struct string_list request_tables, request_logs;
    struct selector where;
    struct moment from, to;
    const char *metric;
    enum weight_unit unit;
    struct remote remote;
    struct string_list symbols;
    struct option_spec table[13];
};

/* --requests, --request-log, --where, --from, --to, --metric, --unit, and those for a fleet, which
 * fill `options`. */
const struct option_spec *question_options_table(struct question_options *options);
/* The question borrows from both arguments. No output that is opened later replaces its files. */
struct question question_options_question(const struct question_options *options,
                                          const struct string_list *inputs);
/* The fleet that --server names, or whose store `path` is. NULL if neither; `path` may be NULL.
 * Exits if an option was given that does not apply. */
const struct remote *question_options_remote(struct question_options *options, const char *path);
void question_options_free(struct question_options *options);

extern const char *const unit_names[]; /* by enum weight_unit, as --unit takes them */

option_parser option_moment;   /* struct moment */
option_parser option_selector; /* struct selector: the option may repeat, and all must hold */

static inline struct names names_of_list(const struct string_list *list)
{
    return (struct names){list->strings.items, list->strings.count};
}
