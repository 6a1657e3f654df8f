#include "profile/flamegraph/svg.h"

#include "base/io/file.h"
#include "base/stats/share.h"
#include "profile/flamegraph/svg_picture.h"
#include "profile/summary.h"

static const struct svg_key legend[] = {
    {"program", "program"}, {"library", "library"}, {"kernel", "kernel"},
    {"jit", "JIT"},         {"thread", "thread"},   {"program inlined", "paler: inlined"},
};

/* " (1,204 samples, 24.1% ± 1.2, 1.20 s) in libc.so.6" */
static void write_figures(const void *subject, const struct call_tree *tree, uint32_t index,
                          FILE *stream)
{
    const struct profile *profile = subject;
    const struct tree_node *node = &tree->nodes.items[index];
    const char *module = tree->functions.items[node->function].module;
    struct share share = profile_share(profile, node->total);
    fputs(" (", stream);
    if (!profile->uncounted)
        fprintf(stream, "%s sample%s, ", with_commas(node->total.samples).text,
                plural(node->total.samples));
    fprintf(stream, "%.1f%%", 100 * share.value);
    if (node->depth && !profile->uncounted && (!profile->elapsed || node->total.estimated))
        fprintf(stream, " ± %.1f", 100 * share_margin(share));
    bool has_unit = profile->weight_is_time || profile->weight_is_bytes;
    if (has_unit || profile->uncounted)
        fprintf(stream, ", %s%s", has_unit ? "" : "weight ",
                profile_weight_text(profile, (double)node->total.weight).text);
    else if (!profile->period)
        fprintf(stream, ", %s events", with_commas(node->total.weight).text);
    fprintf(stream, ")%s%s", node->inlined ? " inlined" : "", *module ? " in " : "");
    svg_write_name(path_basename(module), stream);
}

/* One of four shades, so that neighbours differ and a function looks the same everywhere. */
static unsigned shade_of(const char *name)
{
    unsigned hash = 0;
    for (; *name; name++)
        hash = (hash * 31 + (unsigned char)*name) % 65521;
    return hash % 4;
}

static void write_classes(const void *subject, const struct call_tree *tree, uint32_t index,
                          FILE *stream)
{
    (void)subject;
    const struct tree_node *node = &tree->nodes.items[index];
    const struct tree_function *function = &tree->functions.items[node->function];
    fprintf(stream, "%s s%u%s", code_kind_name(function->kind), shade_of(function->name),
            node->inlined ? " inlined" : "");
}

void svg_write(const struct profile *profile, FILE *stream)
{
    struct call_tree tree = call_tree_of(profile);
    struct text headline = {0};
    summary_headline(profile, &headline);
    summary_flaws(profile, &headline);
    struct svg_picture picture = {.title = profile->title ?: "Flame graph",
                                  .headline = headline.bytes,
                                  .notes = profile->notes,
                                  .legend = legend,
                                  .key_count = ARRAY_LENGTH(legend),
                                  .graphs = &(struct svg_graph){.tree = &tree},
                                  .graph_count = 1,
                                  .subject = profile,
                                  .write_classes = write_classes,
                                  .write_figures = write_figures};
    svg_picture_write(&picture, stream);
    text_free(&headline);
    call_tree_free(&tree);
}
