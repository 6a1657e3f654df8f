/* The command line of `cst annotate`. */
#pragma once

#include "cli/query_options.h"
#include "models/sample/sampler.h"

struct annotate_options {
    const char *function; /* NULL: the hottest */
    uint64_t top;         /* 0: as few as make sense */

    /* The samples come from these, from a fleet, or else from the target. */
    struct string_list inputs;
    struct query_options asked;
    struct query query; /* made of those two */
    const struct remote *remote;
    struct target_spec target;
    struct sampler_options sampler;

    struct string_list binaries, source_directories, outputs;
    bool json, all;
    uint64_t width;

    bool why, simulate, no_simulation;
    uint64_t simulation_limit_ns;
    const char *cpu;
};

/* Exits after bad usage. */
void annotate_options_parse(struct annotate_options *options, int argc, char **argv);
void annotate_options_free(struct annotate_options *options);
/* Whether --where, --from or --to leave samples out. */
bool selects_a_part(const struct annotate_options *options);

static inline bool is_of_stored_samples(const struct annotate_options *options)
{
    return options->inputs.strings.count || options->remote;
}
