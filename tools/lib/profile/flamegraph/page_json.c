/* A profile as the JSON that assets/model.js describes. It can hold millions of numbers, so it is
 * streamed as flat arrays rather than built with Jansson. */
#include <math.h>

#include "base/text.h"
#include "profile/call_tree.h"
#include "profile/flamegraph/markup.h"
#include "profile/flamegraph/page.h"
#include "profile/flamegraph/page_labels.h"
#include "profile/summary.h"

static void write_if_known(const char *key, const char *string, FILE *stream)
{
    if (!string)
        return;
    fprintf(stream, ",\"%s\":", key);
    markup_write_json_string(string, stream);
}

static void write_heading(const struct profile *profile, FILE *stream)
{
    struct text headline = {0};
    summary_headline(profile, &headline);
    summary_flaws(profile, &headline);
    fputs("\"title\":", stream);
    markup_write_json_string(profile->title, stream);
    fputs(",\"headline\":", stream);
    markup_write_json_string(headline.bytes, stream);
    fputs(",\"notes\":", stream);
    markup_write_json_notes(profile->notes, stream);
    write_if_known("annotateArguments", profile->annotate_arguments, stream);
    write_if_known("annotatedPage", profile->annotated_page, stream);
    if (profile->weight_is_millionths)
        fputs(",\"weightIsMillionths\":true", stream);
    fprintf(stream, ",\"weightIsBytes\":%s,\"uncounted\":%s",
            profile->weight_is_bytes ? "true" : "false", profile->uncounted ? "true" : "false");
    fprintf(stream,
            ",\"weightIsTime\":%s,\"effectiveSamples\":%.3f,\"startNs\":%llu,"
            "\"durationNs\":%llu,\"sliceNs\":%llu",
            profile->weight_is_time ? "true" : "false", profile_effective_samples(profile),
            (unsigned long long)profile->start_ns,
            (unsigned long long)(profile->end_ns - profile->start_ns),
            (unsigned long long)(profile->keeps_time ? slices_width_ns(&profile->slices) : 0));
    text_free(&headline);
}

static void write_functions(const struct call_tree *tree, FILE *stream)
{
    fputs(",\n\"functions\":[", stream);
    vector_each (function, &tree->functions) {
        fputs(function == tree->functions.items ? "[" : ",[", stream);
        markup_write_json_string(function->name, stream);
        fputc(',', stream);
        markup_write_json_string(function->module, stream);
        fprintf(stream, ",\"%s\"]", code_kind_name(function->kind));
    }
    fputc(']', stream);
}

static void add_numbers(struct text *list, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (list->length)
            text_add_char(list, ',');
        text_add_unsigned(list, numbers[i]);
    }
}

static void write_list(const char *key, struct text *list, FILE *stream)
{
    fprintf(stream, ",\n\"%s\":[%s]", key, text_string(list));
    text_truncate(list, 0);
}

static void add_cells(const struct profile *profile, struct text *list)
{
    vector_each (cell, &profile->slices.cells)
        add_numbers(list, (uint64_t[]){cell->row, cell->slice, cell->samples, cell->weight}, 4);
    for (size_t row = 0; !profile->keeps_time && row < profile->rows.count; row++) {
        struct amount amount = profile->rows.items[row].amount;
        add_numbers(list, (uint64_t[]){row, 0, amount.samples, amount.weight}, 4);
    }
}

void page_write_json(const struct profile *profile, FILE *stream)
{
    struct call_tree tree = call_tree_of(profile);
    struct text list = {0};
    fputc('{', stream);
    write_heading(profile, stream);
    write_functions(&tree, stream);
    for (size_t i = 0; i < tree.nodes.count; i++) {
        const struct tree_node *node = &tree.nodes.items[i];
        add_numbers(&list, (uint64_t[]){i - node->parent, node->function, node->inlined}, 3);
    }
    write_list("nodes", &list, stream);
    vector_each (node, &tree.row_nodes)
        add_numbers(&list, (uint64_t[]){*node}, 1);
    write_list("rows", &list, stream);
    add_cells(profile, &list);
    write_list("cells", &list, stream);
    if (profile->elapsed) {
        vector_each (row, &profile->rows) {
            double dispersion = row->amount.variance / (double)(row->amount.weight ?: 1);
            add_numbers(&list, (uint64_t[]){(uint64_t)dispersion}, 1);
        }
        write_list("dispersions", &list, stream);
    }
    if (profile->total.unsampled > 0) {
        vector_each (row, &profile->rows)
            add_numbers(&list, (uint64_t[]){(uint64_t)fmin(row->amount.unsampled, 0x1p63)}, 1);
        write_list("unsampled", &list, stream);
    }
    page_write_labels(profile, stream);
    fputc('}', stream);
    text_free(&list);
    call_tree_free(&tree);
}
