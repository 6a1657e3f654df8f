#include "profile/svg.h"

#include <string.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/file.h"
#include "profile/flame_layout.h"
#include "profile/markup.h"
#include "profile/share.h"
#include "profile/summary.h"

EMBED(svg_style, "tools/profile/assets/svg.css");
EMBED(svg_script, "tools/profile/assets/svg.js");

/* In pixels. svg.js redraws with the same measures. */
enum {
    PICTURE_WIDTH = 1200,
    MARGIN = 20,
    GRAPH_WIDTH = PICTURE_WIDTH - 2 * MARGIN,
    NOTES_TOP = 88,
    ROW_HEIGHT = 18,
    LABEL_INSET = 4,
};
#define COLUMN_WIDTH 6.65 /* of an 11-pixel monospace font */
#define NARROWEST_BOX 0.2

enum {
    TITLE_COLUMNS = 110,
    NOTE_COLUMNS = 170,
    NAME_COLUMNS = 500,
};

/* How many bytes of valid UTF-8 fit. Wide characters all take three bytes or more. */
static size_t bytes_that_fit(const char *string, size_t columns)
{
    size_t at = 0;
    while (string[at]) {
        size_t length = utf8_length(string + at, 4), width = length < 3 ? 1 : 2;
        if (width > columns)
            break;
        columns -= width;
        at += length;
    }
    return at;
}

static void write_cut(const char *string, size_t columns, FILE *stream)
{
    struct text text = {0};
    text_add_printable(&text, string, strlen(string));
    if (bytes_that_fit(text_string(&text), columns) < text.length) {
        text_truncate(&text, columns < 3 ? 0 : bytes_that_fit(text.bytes, columns - 1));
        text_add(&text, columns < 3 ? "" : "…");
    }
    markup_write_text(text_string(&text), stream);
    text_free(&text);
}

/* SVG does not wrap text. */
static void add_wrapped(struct notes *lines, const char *sentence)
{
    struct text text = {0};
    text_add_printable(&text, sentence, strlen(sentence));
    for (const char *rest = text_string(&text); *rest;) {
        size_t length = bytes_that_fit(rest, NOTE_COLUMNS);
        const char *space = rest[length] ? memrchr(rest, ' ', length) : NULL;
        length = space ? (size_t)(space - rest) + 1 : length;
        vector_push(&lines->lines, xstrndup(rest, length));
        rest += length;
    }
    text_free(&text);
}

static struct notes note_lines(const struct profile *profile, const struct flame_layout *layout)
{
    struct notes sentences = {0}, lines = {0};
    for (size_t i = 0; profile->notes && i < profile->notes->lines.count; i++)
        notes_add(&sentences, "%s", profile->notes->lines.items[i]);
    if (layout->too_narrow)
        notes_add(&sentences,
                  "Left out: %s boxes of under %.2g%% each. Their callers keep their width, and "
                  "an .html page has them all.",
                  with_commas(layout->too_narrow).text, 100 * layout->narrowest);
    if (layout->too_deep)
        notes_add(&sentences, "Left out: %s boxes below row %u. An .html page has them all.",
                  with_commas(layout->too_deep).text, layout->rows);
    vector_each (sentence, &sentences.lines)
        add_wrapped(&lines, *sentence);
    notes_free(&sentences);
    return lines;
}

static void write_heading(const struct profile *profile, FILE *stream)
{
    struct text headline = {0};
    summary_headline(profile, &headline);
    summary_flaws(profile, &headline);
    fprintf(stream, "<text id=\"title\" x=\"%d\" y=\"34\">", MARGIN);
    write_cut(profile->title ?: "Flame graph", TITLE_COLUMNS, stream);
    fprintf(stream, "</text>\n<text id=\"headline\" x=\"%d\" y=\"55\">", MARGIN);
    markup_write_text(headline.bytes, stream);
    fputs("</text>\n", stream);
    text_free(&headline);
}

static void write_legend(FILE *stream)
{
    static const char *const entries[][2] = {
        {"program", "program"}, {"library", "library"}, {"kernel", "kernel"},
        {"jit", "JIT"},         {"thread", "thread"},   {"program inlined", "paler: inlined"},
    };
    size_t x = MARGIN;
    for (size_t i = 0; i < ARRAY_LENGTH(entries); i++) {
        fprintf(stream,
                "<g class=\"key %s\"><circle cx=\"%zu\" cy=\"78\" r=\"5\"/>"
                "<text x=\"%zu\" y=\"82\">%s</text></g>\n",
                entries[i][0], x + 5, x + 15, entries[i][1]);
        x += 30 + 7 * strlen(entries[i][1]);
    }
}

static void write_notes(const struct notes *notes, bool empty, FILE *stream)
{
    int y = NOTES_TOP + ROW_HEIGHT;
    vector_each (line, &notes->lines) {
        fprintf(stream, "<text class=\"note\" x=\"%d\" y=\"%d\">", MARGIN, y);
        markup_write_text(*line, stream);
        fputs("</text>\n", stream);
        y += ROW_HEIGHT;
    }
    fprintf(stream, "<text id=\"status\" x=\"%d\" y=\"%d\">%s</text>\n", MARGIN, y,
            empty ? "Nothing was sampled."
                  : "A box is under its caller. Width is share; left to right is not time.");
}

/* "parse (1,204 samples, 24.1% ± 1.2, 1.20 s) in libc.so.6" */
static void write_tooltip(const struct profile *profile, const struct tree_node *node,
                          const struct tree_function *function, FILE *stream)
{
    struct share share = profile_share(profile, node->total);
    write_cut(function->name, NAME_COLUMNS, stream);
    fprintf(stream, " (%s sample%s, %.1f%%", with_commas(node->total.samples).text,
            plural(node->total.samples), 100 * share.value);
    if (node->depth && (!profile->elapsed || node->total.estimated))
        fprintf(stream, " ± %.1f", 100 * share_margin(share));
    if (profile->weight_is_time)
        fprintf(stream, ", %s", duration_text(node->total.weight).text);
    fprintf(stream, ")%s%s", node->inlined ? " inlined" : "", *function->module ? " in " : "");
    write_cut(path_basename(function->module), NAME_COLUMNS, stream);
}

/* One of four shades, so that neighbours differ and a function looks the same everywhere. */
static unsigned shade_of(const char *name)
{
    unsigned hash = 0;
    for (; *name; name++)
        hash = (hash * 31 + (unsigned char)*name) % 65521;
    return hash % 4;
}

static void write_box(const struct profile *profile, const struct call_tree *tree,
                      const struct flame_box *box, size_t top, FILE *stream)
{
    const struct tree_node *node = &tree->nodes.items[box->node];
    const struct tree_function *function = &tree->functions.items[node->function];
    double x = MARGIN + box->left * GRAPH_WIDTH, width = box->width * GRAPH_WIDTH;
    unsigned y = top + (size_t)node->depth * ROW_HEIGHT;
    fprintf(stream, "<g class=\"%s s%u%s\"><title>", code_kind_name(function->kind),
            shade_of(function->name), node->inlined ? " inlined" : "");
    write_tooltip(profile, node, function, stream);
    fprintf(stream, "</title><rect x=\"%.4f\" y=\"%u\" width=\"%.4f\" height=\"%d\" rx=\"2\"/>", x,
            y, width, ROW_HEIGHT - 1);
    fprintf(stream, "<text x=\"%.1f\" y=\"%u\">", x + LABEL_INSET, y + 12);
    if (width > 2 * LABEL_INSET)
        write_cut(function->name, (size_t)((width - 2 * LABEL_INSET) / COLUMN_WIDTH), stream);
    fputs("</text></g>\n", stream);
}

void svg_write(const struct profile *profile, FILE *stream)
{
    struct call_tree tree = call_tree_of(profile);
    struct flame_layout layout = flame_layout_of(&tree, NARROWEST_BOX / GRAPH_WIDTH);
    struct notes notes = note_lines(profile, &layout);
    size_t top = NOTES_TOP + (notes.lines.count + 1) * ROW_HEIGHT + 10;
    size_t height = top + (size_t)layout.rows * ROW_HEIGHT + MARGIN;

    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\">\n<style>\n%s</style>\n"
            "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
            PICTURE_WIDTH, height, PICTURE_WIDTH, height, svg_style);
    write_heading(profile, stream);
    write_legend(stream);
    write_notes(&notes, layout.rows == 0, stream);
    fprintf(stream, "<g id=\"boxes\" data-left-out=\"%zu\">\n",
            layout.too_narrow + layout.too_deep);
    vector_each (box, &layout.boxes)
        write_box(profile, &tree, box, top, stream);
    fprintf(stream, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);

    notes_free(&notes);
    vector_free(&layout.boxes);
    call_tree_free(&tree);
}
