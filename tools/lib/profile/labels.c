#include "profile/labels.h"

#include <string.h>

const struct label *labels_of(const struct stack_table *table, label_set_id set, size_t *count)
{
    *count = table->label_sets.keys.items[set].size / sizeof(struct label);
    return intern_get(&table->label_sets, set);
}

label_set_id labels_with(struct stack_table *table, label_set_id set, const char *key,
                         const char *value)
{
    struct label added = {stack_table_add_string(table, key), stack_table_add_string(table, value)};
    size_t count, before = 0;
    const struct label *old = labels_of(table, set, &count);
    while (before < count && old[before].key < added.key)
        before++;
    size_t after = count - before - (before < count && old[before].key == added.key);

    struct label *labels = xcalloc(count + 1, sizeof *labels);
    memcpy(labels, old, before * sizeof *labels);
    labels[before] = added;
    memcpy(labels + before + 1, old + count - after, after * sizeof *labels);
    set = intern_add(&table->label_sets, labels, (before + 1 + after) * sizeof *labels);
    free(labels);
    return set;
}

const char *labels_value(const struct stack_table *table, label_set_id set, const char *key)
{
    size_t count;
    const struct label *labels = labels_of(table, set, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(stack_table_string(table, labels[i].key), key) == 0)
            return stack_table_string(table, labels[i].value);
    return NULL;
}
