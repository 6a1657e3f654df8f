/* A range of time cut into steps, each of which knows how much weight every stack got in it.
 *
 * Buckets come in any order and of any width. Memory has a bound: when the cells outgrow it, the
 * steps become wider. */
#pragma once

#include "fleet/query/query.h"

enum {
    STEPS_MAX = 724, /* two hours at the finest, and both ends */
    STEP_CELLS_MAX = 12000000,
    STEP_BATCHES_MAX = 24,
};

/* Only shares are taken from cells, so seven digits will do. Totals are kept exactly, elsewhere. */
struct step_cell {
    uint32_t stack; /* an index among the stacks of the query. It may repeat in a step */
    float weight;
};

struct step {
    uint64_t start_ns, end_ns;
    uint64_t samples, weight, uploads;
    double squared_weights;
    struct step_cell *cells;
    size_t cell_count, cell_capacity;
};

struct steps {
    uint64_t from_ns, to_ns; /* the range, widened to the finest buckets */
    uint64_t width_ns;       /* steps begin at multiples of it */
    VECTOR(struct step) all;
    size_t cell_count, cells_max;
    bool widened; /* for lack of memory */
};

void steps_init(struct steps *steps, uint64_t from_ns, uint64_t to_ns);
/* For the time before or after `range`, with steps of the same width. It may be empty. */
void steps_init_beside(struct steps *steps, const struct steps *range, uint64_t from_ns,
                       uint64_t to_ns);
void steps_free(struct steps *steps);

/* Of the step that holds a time, or else is nearest. Not after steps_finish. */
size_t steps_index(const struct steps *steps, uint64_t time_ns);
/* The step for a bucket, with room for all of its counts. */
struct step *steps_open(struct steps *steps, const struct bucket *bucket, size_t stack_count);
/* Joins the steps that one bucket covers, so that none overlap. Joins more, until none is shorter
 * than `least_ns`, unless the whole range is. */
void steps_finish(struct steps *steps, uint64_t least_ns);
/* Adds a copy of a step to `wide`, which begins as zeroes and a width. They come in order. */
void steps_add_copy(struct steps *wide, const struct step *step);

/* Samples close in time are alike, so spread is measured between long batches of steps. Gives each
 * step its batch, and returns how many there are. Each batch has some weight, and on average lasts
 * `least_ns` or more. */
size_t steps_batches(const struct steps *steps, uint64_t least_ns, uint8_t batch_of[STEPS_MAX]);
