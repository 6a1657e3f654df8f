#include "fleet/query/match.h"

#include <string.h>

#include "base/io/file.h"
#include "query/choices.h"

static bool same(const char *a, const char *b)
{
    return a && strcmp(a, b) == 0;
}

bool fleet_name_is_hidden(const char *name)
{
    return has_prefix(name, "__");
}

const char *fleet_metric_of(const struct selector *selector)
{
    return !selector->metric || same(selector->metric, "cpu") ? METRIC_CPU : selector->metric;
}

bool fleet_query_names(const struct fleet_query *query, const char *key)
{
    bool named = false;
    vector_each (condition, &query->selector->conditions)
        named |= same(condition->key, key);
    for (size_t i = 0; i < query->by.count; i++)
        named |= same(query->by.items[i], key);
    return named;
}

bool fleet_series_matches(const struct selector *selector, const struct stack_table *table,
                          label_set_id labels)
{
    if (!same(labels_value(table, labels, LABEL_METRIC), fleet_metric_of(selector)))
        return false;
    vector_each (condition, &selector->conditions)
        if (!same(condition->key, LABEL_THREAD) &&
            !condition_holds(condition, labels_value(table, labels, condition->key)))
            return false;
    return true;
}

bool fleet_thread_matches(const struct selector *selector, const char *thread)
{
    vector_each (condition, &selector->conditions)
        if (same(condition->key, LABEL_THREAD) && !condition_holds(condition, thread))
            return false;
    return true;
}

struct known {
    const struct stack_table *table;
    const struct series_list *list;
};

/* With NULL for `value`, any will do. */
static bool occurs(struct known known, const char *key, const char *value)
{
    vector_each (series, &known.list->series) {
        const char *has = labels_value(known.table, series->labels, key);
        if (has && (!value || same(has, value)))
            return true;
    }
    return false;
}

static int refuse(const char *what, struct choices *choices, struct error *error)
{
    error_usage(error, "no %.80s '%.100s'.%s", what, choices->typed, choices_sentence(choices));
    choices_free(choices);
    return -1;
}

static int check_key(struct known known, const char *key, struct error *error)
{
    if (same(key, LABEL_THREAD) || occurs(known, key, NULL))
        return 0;
    struct choices choices = {.typed = key};
    choices_add(LABEL_THREAD, &choices);
    if (!same(key, LABEL_HOST))
        choices_add(LABEL_HOST, &choices);
    vector_each (series, &known.list->series) {
        size_t count;
        const struct label *labels = labels_of(known.table, series->labels, &count);
        for (size_t i = 0; i < count; i++)
            if (!fleet_name_is_hidden(stack_table_string(known.table, labels[i].key)))
                choices_add(stack_table_string(known.table, labels[i].key), &choices);
    }
    return refuse("label", &choices, error);
}

static int check_value(struct known known, const char *key, const char *value, struct error *error)
{
    if (same(key, LABEL_THREAD) || !*value || occurs(known, key, value))
        return 0;
    struct choices choices = {.typed = value};
    vector_each (series, &known.list->series) {
        const char *has = labels_value(known.table, series->labels, key);
        if (has && same(key, LABEL_METRIC) && fleet_name_is_hidden(has))
            continue;
        if (has && !choices_add(has, &choices))
            break;
    }
    return refuse(same(key, LABEL_METRIC) ? "metric" : key, &choices, error);
}

static int check_words(struct known known, const struct fleet_query *query, struct error *error)
{
    if (check_value(known, LABEL_METRIC, fleet_metric_of(query->selector), error) < 0)
        return -1;
    vector_each (condition, &query->selector->conditions)
        if (check_key(known, condition->key, error) < 0 ||
            (condition->comparison == IS &&
             check_value(known, condition->key, condition->value, error) < 0))
            return -1;
    for (size_t i = 0; i < query->by.count; i++)
        if (check_key(known, query->by.items[i], error) < 0)
            return -1;
    return 0;
}

/* A service that was down during the range is no typing mistake. */
static int check_at_any_time(struct fleet_store *store, struct fleet_read read,
                             const struct fleet_query *query, struct error *error)
{
    struct series_list all = {0};
    read.from_ns = 0;
    read.to_ns = FLEET_TIME_MAX_NS;
    int status = store->list(store, &read, &all, error);
    if (status == 0 && all.series.count)
        status = check_words((struct known){read.table, &all}, query, error);
    vector_free(&all.series);
    return status;
}

int fleet_match(struct fleet_store *store, const struct fleet_read *read,
                const struct fleet_query *query, struct series_list *list, struct error *error)
{
    struct error not_in_range;
    if (store->list(store, read, list, error) < 0)
        return -1;
    if (check_words((struct known){read->table, list}, query, &not_in_range) < 0 &&
        check_at_any_time(store, *read, query, error) < 0)
        return -1;
    size_t kept = 0;
    for (size_t i = 0; i < list->series.count; i++) {
        if (i % 256 == 0 && fleet_check_deadline(read->deadline_ns, error) < 0)
            return -1;
        if (fleet_series_matches(query->selector, read->table, list->series.items[i].labels))
            list->series.items[kept++] = list->series.items[i];
    }
    list->series.count = kept;
    return 0;
}

int fleet_check_threads(const struct selector *selector, const struct stack_table *table,
                        const struct loaded_stack *stacks, size_t count, struct error *error)
{
    vector_each (condition, &selector->conditions) {
        if (!same(condition->key, LABEL_THREAD) || condition->comparison != IS || !count)
            continue;
        struct choices choices = {.typed = condition->value};
        bool found = !*condition->value;
        for (size_t i = 0; i < count && !found; i++) {
            const char *thread = stack_table_string(table, stacks[i].thread);
            found = same(thread, condition->value);
            if (*thread)
                choices_add(thread, &choices);
        }
        if (!found)
            return refuse("samples in this range of a thread", &choices, error);
        choices_free(&choices);
    }
    return 0;
}
