/* The sheet on which SVG flame graphs are drawn: a heading, a legend, notes, and one or more
 * graphs. What a box means, and so its colour and tooltip, is left to the caller. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"

struct svg_key {
    const char *classes, *meaning; /* the classes are those of assets/svg.css */
};

struct svg_graph {
    const struct call_tree *tree; /* its weights are the widths */
    const char *caption;          /* or NULL */
};

struct svg_picture {
    const char *title, *headline;
    const struct notes *facts, *notes; /* sentences above and below the legend; each may be NULL */
    const struct svg_key *legend;
    const struct svg_graph *graphs;
    size_t key_count, graph_count;

    const void *subject; /* for these two, which write markup */
    void (*write_classes)(const void *subject, const struct call_tree *tree, uint32_t node,
                          FILE *stream);
    /* What follows the name in a tooltip. svg.js expects " (12 samples" or " (1.2%" first. */
    void (*write_figures)(const void *subject, const struct call_tree *tree, uint32_t node,
                          FILE *stream);
};

void svg_picture_write(const struct svg_picture *picture, FILE *stream);
/* A name of any bytes and any length, as a tooltip's text. */
void svg_write_name(const char *name, FILE *stream);
