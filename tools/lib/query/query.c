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

static int add_up(struct answer *answer, const struct tally *empty, struct inputs *inputs,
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
        answer_fill(answer, &tally);
    tally_free(&tally);
    return result;
}

static int select_and_group(struct answer *answer, const struct question *question,
                            struct inputs *inputs, const struct requests *requests,
                            struct error *error)
{
    struct keys keys;
    struct filter filter;
    struct grouping groups = {0}, menus = {0};
    keys_init(&keys, inputs, requests);
    int result = filter_init(&filter, &keys, &question->where, &answer->notes, error);
    if (result == 0)
        result = grouping_init(&groups, &keys, question->by, error);
    if (result == 0 && question->keeps_labels)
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

static struct answer *ask(const struct question *question, const struct profile *lent,
                          struct error *error)
{
    struct answer *answer = xcalloc(1, sizeof *answer);
    answer->table = lent ? lent->table : stack_table_new();
    answer->owns_table = !lent;
    struct inputs inputs = {.table = answer->table};
    struct requests requests = {0};
    int result = lent ? inputs_borrow(&inputs, question, lent, &answer->notes, error)
                      : inputs_open(&inputs, question, &answer->notes, error);
    if (result == 0)
        result = requests_load(&requests, &inputs, question, &answer->notes, error);
    if (result == 0)
        result = select_and_group(answer, question, &inputs, &requests, error);
    if (result == 0)
        snapshots_average(answer, question, &inputs);
    requests_free(&requests);
    inputs_free(&inputs);
    if (result == 0)
        return answer;
    answer_free(answer);
    return NULL;
}

struct answer *question_ask(const struct question *question, struct error *error)
{
    return ask(question, NULL, error);
}

struct answer *question_ask_profile(const struct question *question, const struct profile *profile,
                                    struct error *error)
{
    return ask(question, profile, error);
}
