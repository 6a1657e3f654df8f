/* Where a flame graph's boxes go. A box is as wide as its node's weight and hangs from its caller.
 * Callees are in order of name, so left to right is not time. */
#pragma once

#include "profile/call_tree.h"

enum {
    FLAME_BOXES_MAX = 6000,
    FLAME_ROWS_MAX = 256,
};

struct flame_box {
    uint32_t node;
    double left, width; /* as parts of the whole, from 0 to 1 */
};

struct flame_layout {
    VECTOR(struct flame_box) boxes; /* each is followed by those under it */
    uint32_t rows;
    double narrowest;            /* what is narrower than this was left out */
    size_t too_narrow, too_deep; /* the nodes that were left out */
};

/* Leaves out what is under `narrowest`, or wider boxes too if there would be too many. The caller
 * frees layout.boxes. */
struct flame_layout flame_layout_of(const struct call_tree *tree, double narrowest);
