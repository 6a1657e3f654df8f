/* The steps from a question to its answer. Each has a header of its own. */
#include "query/query.h"

#include "query/join.h"
#include "query/result.h"
#include "query/snapshots.h"

static int join_all(struct tally *tally, struct inputs *inputs, struct error *error)
{
    vector_each (input, &inputs->all)
        if (join_input(tally, input, error) < 0)
            return -1;
    return 0;
}

static int add_up(struct query_result *answer, const struct tally *empty, struct inputs *inputs,
                  struct error *error)
{
    struct tally tally = *empty;
    int result = join_all(&tally, inputs, error);
    if (result == 0 && grouping_keep_heaviest(tally.groups)) {
        tally_free(&tally);
        tally = *empty;
        result = join_all(&tally, inputs, error);
    }
    if (result == 0)
        query_result_fill(answer, &tally);
    tally_free(&tally);
    return result;
}

static int select_and_group(struct query_result *answer, const struct query *query,
                            struct inputs *inputs, const struct requests *requests,
                            struct error *error)
{
    struct keys keys;
    struct filter filter;
    struct grouping groups = {0}, menus = {0};
    keys_init(&keys, inputs, requests);
    int result = filter_init(&filter, &keys, &query->where, &answer->notes, error);
    if (result == 0)
        result = grouping_init(&groups, &keys, query->by, error);
    if (result == 0 && query->keeps_labels)
        grouping_init_menus(&menus, &keys);
    if (result == 0)
        result = add_up(answer, &(struct tally){&keys, &filter, &groups, .menus = &menus}, inputs,
                        error);
    grouping_free(&menus);
    grouping_free(&groups);
    filter_release(&filter);
    keys_free(&keys);
    return result;
}

static struct query_result *ask(const struct query *query, const struct profile *lent,
                                struct error *error)
{
    struct query_result *answer = xcalloc(1, sizeof *answer);
    answer->table = lent ? lent->table : stack_table_new();
    answer->owns_table = !lent;
    struct inputs inputs = {.table = answer->table};
    struct requests requests = {0};
    int result = lent ? inputs_borrow(&inputs, query, lent, &answer->notes, error)
                      : inputs_open(&inputs, query, &answer->notes, error);
    if (result == 0)
        result = requests_load(&requests, &inputs, query, &answer->notes, error);
    if (result == 0)
        result = select_and_group(answer, query, &inputs, &requests, error);
    if (result == 0)
        snapshots_average(answer, query, &inputs);
    requests_free(&requests);
    inputs_free(&inputs);
    if (result == 0)
        return answer;
    query_result_free(answer);
    return NULL;
}

struct query_result *query_run(const struct query *query, struct error *error)
{
    return ask(query, NULL, error);
}

struct query_result *query_run_on_profile(const struct query *query, const struct profile *profile,
                                          struct error *error)
{
    return ask(query, profile, error);
}
