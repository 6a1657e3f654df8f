#include "profile/flamegraph/page_labels.h"

#include "profile/flamegraph/markup.h"

static bool has_labels(const struct profile *profile)
{
    vector_each (row, &profile->rows)
        if (row->labels != NO_LABELS)
            return true;
    return false;
}

/* The stack table's id for what the page numbers `index`. */
static uint32_t id_at(const struct intern *ids, uint32_t index)
{
    return *(const uint32_t *)intern_get(ids, index);
}

static void write_set(const struct stack_table *table, label_set_id set, struct intern *strings,
                      FILE *stream)
{
    size_t count;
    const struct label *labels = labels_of(table, set, &count);
    for (size_t i = 0; i < count; i++) {
        uint32_t key = intern_add(strings, &labels[i].key, sizeof(string_id));
        uint32_t value = intern_add(strings, &labels[i].value, sizeof(string_id));
        fprintf(stream, "%s%u,%u", i ? "," : "", key, value);
    }
}

void page_write_labels(const struct profile *profile, FILE *stream)
{
    if (!has_labels(profile))
        return;
    /* The table may hold other profiles' sets and strings, so they are numbered afresh. */
    struct intern sets = {0}, strings = {0};
    fputs(",\n\"labels\":{\"rows\":[", stream);
    vector_each (row, &profile->rows)
        fprintf(stream, "%s%u", row == profile->rows.items ? "" : ",",
                intern_add(&sets, &row->labels, sizeof row->labels));
    fputs("],\n\"sets\":[", stream);
    for (uint32_t i = 0; i < intern_count(&sets); i++) {
        fputs(i ? ",[" : "[", stream);
        write_set(profile->table, id_at(&sets, i), &strings, stream);
        fputc(']', stream);
    }
    fputs("],\n\"strings\":[", stream);
    for (uint32_t i = 0; i < intern_count(&strings); i++) {
        fputs(i ? "," : "", stream);
        markup_write_json_string(stack_table_string(profile->table, id_at(&strings, i)), stream);
    }
    fputs("]}", stream);
    intern_free(&sets);
    intern_free(&strings);
}
