#include "query/ranges.h"

#include <math.h>

enum {
    EVEN_RANGES = 10, /* at most, about */
    WIDE_RATIO = 20,  /* from here on, ranges grow as the numbers do */
    VAST_RATIO = 100000
};

/* The series 1, 2, 5, 10, 20, ..., with 1 at step 0. Dividing gives the same 0.2 as strtod does. */
static double round_multiple(double multiple, int step)
{
    static const double DIGITS[] = {1, 2, 5};
    int decade = (int)floor(step / 3.0);
    double digits = multiple * DIGITS[step - 3 * decade];
    return decade < 0 ? digits / pow(10, -decade) : digits * pow(10, decade);
}

static int step_at_most(double number)
{
    int step = 3 * (int)ceil(log10(number)) + 1;
    while (round_multiple(1, step) > number)
        step--;
    return step;
}

static void add_growing(struct edges *edges, struct extent extent)
{
    int step = step_at_most(extent.least_positive), stride = 1;
    if (extent.most / extent.least_positive >= VAST_RATIO) {
        step = 3 * (int)floor(step / 3.0);
        stride = 3;
    }
    if (extent.least == 0)
        vector_push(&edges->all, 0);
    for (; round_multiple(1, step - stride) <= extent.most; step += stride)
        vector_push(&edges->all, round_multiple(1, step));
}

static void add_even(struct edges *edges, struct extent extent)
{
    int step = step_at_most((extent.most - extent.least) / EVEN_RANGES) + 1;
    double first = floor(extent.least / round_multiple(1, step)) - 1;
    for (int i = 0; i < EVEN_RANGES + 4; i++)
        vector_push(&edges->all, round_multiple(first + i, step));
}

void extent_add(struct extent *extent, double number)
{
    bool first = extent->count++ == 0;
    extent->least = first ? number : fmin(extent->least, number);
    extent->most = first ? number : fmax(extent->most, number);
    if (number > 0 && (extent->least_positive == 0 || number < extent->least_positive))
        extent->least_positive = number;
}

struct edges ranges_over(struct extent extent)
{
    const double tiny = 1e-100, huge = 1e100;
    struct edges edges = {0};
    double width = extent.most - extent.least;
    if (width < tiny || width > huge)
        return edges;
    if (extent.least >= 0 && extent.least_positive > tiny &&
        extent.most / extent.least_positive >= WIDE_RATIO)
        add_growing(&edges, extent);
    else
        add_even(&edges, extent);
    return edges;
}

ptrdiff_t ranges_find(const struct edges *edges, double number)
{
    for (size_t i = 1; i < edges->all.count; i++)
        if (number < edges->all.items[i])
            return number >= edges->all.items[i - 1] ? (ptrdiff_t)i - 1 : -1;
    return -1;
}
