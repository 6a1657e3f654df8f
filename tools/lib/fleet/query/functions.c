#include "fleet/query/functions.h"

#include <math.h>

#include "base/stats/student.h"

enum {
    BATCHES_MIN = 6
};

struct batched_function {
    double self[STEP_BATCHES_MAX], total[STEP_BATCHES_MAX];
    size_t counted_for; /* the last stack's index plus one: recursion counts once */
};

struct batched {
    struct intern keys; /* a function's name and module, in the order of the list */
    struct batched_function *functions;
    uint8_t *listed; /* by a name's string_id: spares most calls the look-up */
    double whole[STEP_BATCHES_MAX];
    size_t count;
};

static void add_weights(double *sums, const float *weights)
{
    for (size_t i = 0; i < STEP_BATCHES_MAX; i++)
        sums[i] += weights[i];
}

static void add_stack(struct batched *batched, const struct stack_table *table,
                      const struct call_list *stack, size_t index, const float *weights)
{
    add_weights(batched->whole, weights);
    vector_each (call, &stack->calls) {
        string_id key[] = {call->line.function, table->modules.items[call->module].path};
        uint32_t id;
        if (!batched->listed[key[0]] || !intern_find(&batched->keys, key, sizeof key, &id))
            continue;
        struct batched_function *function = &batched->functions[id];
        if (function->counted_for != index + 1)
            add_weights(function->total, weights);
        function->counted_for = index + 1;
        if (call == &stack->calls.items[stack->calls.count - 1])
            add_weights(function->self, weights);
    }
}

static void widen(struct share *share, const double *parts, const struct batched *batched,
                  double samples, double t)
{
    double whole = 0, squares = 0, count = (double)batched->count;
    for (size_t i = 0; i < batched->count; i++) {
        double residual = parts[i] - share->value * batched->whole[i];
        squares += residual * residual;
        whole += batched->whole[i];
    }
    double variance = squares / (whole * whole) * count / (count - 1);
    double per_sample = share->value * (1 - share->value);
    if (per_sample > 0 && variance > per_sample / samples)
        *share = share_at(share->value, per_sample / variance, t);
}

static void widen_all(struct batched *batched, const struct fleet_tally *tally,
                      const batch_weights *weights, struct function_list *list)
{
    struct stack_table *table = tally->read.table;
    struct call_list stack = {0};
    batched->functions = xcalloc(list->rows.count, sizeof *batched->functions);
    batched->listed = xcalloc(intern_count(&table->strings), 1);
    vector_each (row, &list->rows) {
        string_id key[] = {stack_table_add_string(table, row->name),
                           stack_table_add_string(table, row->module)};
        intern_add(&batched->keys, key, sizeof key);
        batched->listed[key[0]] = 1;
    }
    for (size_t i = 0; i < tally->stack_keys.count; i++) {
        stack_table_calls(table, tally->stacks[i].stack, &stack);
        add_stack(batched, table, &stack, i, weights[i]);
    }
    double samples = profile_effective_samples(list->profile);
    double t = student_critical(0.05, (double)batched->count - 1);
    for (size_t i = 0; i < list->rows.count; i++) {
        widen(&list->rows.items[i].self_share, batched->functions[i].self, batched, samples, t);
        widen(&list->rows.items[i].total_share, batched->functions[i].total, batched, samples, t);
    }
    vector_free(&stack.calls);
    intern_free(&batched->keys);
    free(batched->functions);
    free(batched->listed);
}

void fleet_functions_list(const struct fleet_tally *tally, struct fleet_result *result)
{
    struct function_list *list = &result->functions;
    *list = functions_of(result->profile);
    result->function_count = list->rows.count;
    if (list->rows.count > tally->query->top)
        list->rows.count = tally->query->top;
    if (result->profile->uncounted)
        return;
    struct batched batched = {0};
    batch_weights *weights = fleet_tally_batches(tally, &batched.count);
    if (list->rows.count && batched.count >= BATCHES_MIN)
        widen_all(&batched, tally, weights, list);
    else if (list->rows.count)
        notes_add(&result->notes,
                  "With data in fewer than %d steps, intervals take samples to be "
                  "independent. Read them as a floor.",
                  BATCHES_MIN);
    free(weights);
}
