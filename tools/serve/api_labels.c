/* /api/labels: what there is to ask about in a range. */
#include <string.h>

#include "fleet/query/match.h"
#include "serve/api.h"

enum {
    VALUES_MAX = 1000
};

struct pair {
    const char *key, *value; /* a table's, so equal strings are one pointer */
};

struct pairs {
    struct intern seen;
    VECTOR(struct pair) all;
};

static int compare_pairs(const void *first, const void *second)
{
    const struct pair *a = first, *b = second;
    return strcmp(a->key, b->key) ?: strverscmp(a->value, b->value);
}

static void add_pairs(struct pairs *pairs, const struct stack_table *table, label_set_id set,
                      bool matches)
{
    size_t count;
    const struct label *labels = labels_of(table, set, &count);
    for (size_t i = 0; i < count; i++) {
        struct pair pair = {stack_table_string(table, labels[i].key),
                            stack_table_string(table, labels[i].value)};
        bool is_metric = strcmp(pair.key, LABEL_METRIC) == 0;
        if ((matches || is_metric) && !fleet_name_is_hidden(is_metric ? pair.value : pair.key) &&
            intern_add(&pairs->seen, &labels[i], sizeof labels[i]) == pairs->all.count)
            vector_push(&pairs->all, pair);
    }
}

static json_t *pairs_json(struct pairs *pairs)
{
    json_t *metrics = json_array(), *labels = json_object(), *truncated = json_array(),
           *values = NULL;
    size_t count = 0;
    vector_sort(&pairs->all, compare_pairs);
    vector_each (pair, &pairs->all) {
        if (pair == pairs->all.items || pair->key != pair[-1].key) {
            count = 0;
            values = strcmp(pair->key, LABEL_METRIC) == 0 ? metrics : json_array();
            json_t *key = json_text(pair->key);
            if (values != metrics)
                json_object_set_new(labels, json_string_value(key), values);
            json_decref(key);
        }
        if (count < VALUES_MAX)
            json_array_append_new(values, json_text(pair->value));
        else if (count == VALUES_MAX)
            json_array_append_new(truncated, json_text(pair->key));
        count++;
    }
    return json_pack("{so so so}", "metrics", metrics, "labels", labels, "truncated", truncated);
}

static int reply_labels(const struct api_call *call, const struct fleet_query *query,
                        const struct fleet_read *read, const struct series_list *list)
{
    struct pairs pairs = {0};
    json_int_t matching = 0;
    int status = 0;
    for (size_t i = 0; i < list->series.count && status == 0; i++) {
        label_set_id labels = list->series.items[i].labels;
        bool matches = fleet_series_matches(query->selector, read->table, labels);
        matching += matches;
        add_pairs(&pairs, read->table, labels, matches);
        status = fleet_check_deadline(query->deadline_ns, call->error);
    }
    if (status == 0) {
        json_t *document = pairs_json(&pairs);
        json_object_set_new(document, "series", json_integer(matching));
        json_object_set_new(document, "notes", json_notes(read->notes));
        reply_json(call->reply, document);
    }
    intern_free(&pairs.seen);
    vector_free(&pairs.all);
    return status;
}

int api_respond_labels(const struct api_call *call)
{
    struct fleet_store *store = call->service->store;
    struct api_query asked = {0};
    const struct fleet_query *query = &asked.query;
    struct series_list list = {0};
    struct notes notes = {0};
    int status = api_query_read(call, NULL, &asked);
    struct fleet_read read = {query->from_ns,     query->to_ns,      true,
                              query->deadline_ns, stack_table_new(), &notes};
    status = status ?: store->list(store, &read, &list, call->error) ?: reply_labels(call, query, &read, &list);
    vector_free(&list.series);
    notes_free(&notes);
    stack_table_free(read.table);
    api_query_free(&asked);
    return status;
}
