#include "profile/slices.h"

static void add_cell(struct slices *slices, struct slice_cell more)
{
    uint32_t key[] = {more.slice, more.row};
    uint32_t id = intern_add(&slices->keys, key, sizeof key);
    struct slice_cell *cell = vector_at(&slices->cells, id);
    more.samples += cell->samples;
    more.weight += cell->weight;
    *cell = more;
}

static void double_width(struct slices *slices)
{
    struct slices old = *slices;
    *slices = (struct slices){.doublings = old.doublings + 1};
    vector_each (cell, &old.cells) {
        cell->slice /= 2;
        add_cell(slices, *cell);
    }
    slices_free(&old);
}

void slices_spread(struct slices *slices, uint64_t from_ns, uint64_t to_ns, struct slice_cell whole)
{
    while (to_ns / slices_width_ns(slices) >= SLICES_MAX)
        double_width(slices);
    uint64_t width_ns = slices_width_ns(slices), given = 0;
    for (uint32_t slice = from_ns / width_ns; given < whole.weight; slice++) {
        uint64_t edge_ns = (slice + 1) * width_ns, due = whole.weight;
        if (edge_ns < to_ns)
            due = (uint64_t)((double)due * (double)(edge_ns - from_ns) / (double)(to_ns - from_ns));
        if (due > given)
            add_cell(slices,
                     (struct slice_cell){slice, whole.row, given ? 0 : whole.samples, due - given});
        given = due;
    }
}

void slices_free(struct slices *slices)
{
    intern_free(&slices->keys);
    vector_free(&slices->cells);
}
