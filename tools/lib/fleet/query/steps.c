#include "fleet/query/steps.h"

#include <string.h>

#include "base/clock.h"

/* Each width divides the next, and those of the buckets are among them. */
static uint64_t wider_than(uint64_t width_ns)
{
    static const uint64_t seconds[] = {10, 30, 60, 300, 900, 3600, 21600, 86400};
    for (size_t i = 0; i < ARRAY_LENGTH(seconds); i++)
        if (seconds[i] * NS_PER_S > width_ns)
            return seconds[i] * NS_PER_S;
    return 2 * width_ns;
}

static void lay_out(struct steps *steps, uint64_t width_ns)
{
    steps->width_ns = width_ns;
    for (uint64_t at_ns = steps->from_ns, end_ns; at_ns < steps->to_ns; at_ns = end_ns) {
        end_ns = at_ns - at_ns % width_ns + width_ns;
        end_ns = end_ns < steps->to_ns ? end_ns : steps->to_ns;
        vector_push(&steps->all, (struct step){.start_ns = at_ns, .end_ns = end_ns});
    }
}

void steps_init(struct steps *steps, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t width_ns = tier_width_ns[0];
    *steps = (struct steps){.from_ns = from_ns - from_ns % width_ns,
                            .to_ns = (to_ns + width_ns - 1) / width_ns * width_ns,
                            .cells_max = STEP_CELLS_MAX};
    while ((steps->to_ns - steps->from_ns) / width_ns + 2 > STEPS_MAX)
        width_ns = wider_than(width_ns);
    lay_out(steps, width_ns);
}

void steps_init_beside(struct steps *steps, const struct steps *range, uint64_t from_ns,
                       uint64_t to_ns)
{
    *steps = (struct steps){from_ns, to_ns, .cells_max = STEP_CELLS_MAX / 4};
    lay_out(steps, range->width_ns);
}

void steps_free(struct steps *steps)
{
    vector_each (step, &steps->all)
        free(step->cells);
    vector_free(&steps->all);
}

size_t steps_index(const struct steps *steps, uint64_t time_ns)
{
    if (time_ns < steps->from_ns)
        return 0;
    size_t index = time_ns / steps->width_ns - steps->from_ns / steps->width_ns;
    return index < steps->all.count ? index : steps->all.count - 1;
}

/* Unlike a vector's, the new room is left untouched, and so costs no memory until it is used. */
static void make_room(struct step *step, size_t more)
{
    if (step->cell_count + more <= step->cell_capacity)
        return;
    step->cell_capacity = step->cell_count + more + step->cell_count / 2;
    step->cells = xreallocarray(step->cells, step->cell_capacity, sizeof *step->cells);
}

static void cover(struct step *step, uint64_t start_ns, uint64_t end_ns)
{
    step->start_ns = start_ns < step->start_ns ? start_ns : step->start_ns;
    step->end_ns = end_ns > step->end_ns ? end_ns : step->end_ns;
}

static void add_step(struct step *step, const struct step *other)
{
    cover(step, other->start_ns, other->end_ns);
    step->samples += other->samples;
    step->weight += other->weight;
    step->uploads += other->uploads;
    step->squared_weights += other->squared_weights;
    make_room(step, other->cell_count);
    if (other->cell_count)
        memcpy(step->cells + step->cell_count, other->cells,
               other->cell_count * sizeof *step->cells);
    step->cell_count += other->cell_count;
}

static void absorb(struct step *step, struct step *other)
{
    add_step(step, other);
    free(other->cells);
}

void steps_add_copy(struct steps *wide, const struct step *step)
{
    size_t count = wide->all.count;
    if (!count ||
        wide->all.items[count - 1].start_ns / wide->width_ns != step->start_ns / wide->width_ns)
        vector_push(&wide->all, (struct step){.start_ns = step->start_ns, .end_ns = step->end_ns});
    add_step(&wide->all.items[wide->all.count - 1], step);
}

/* Leaves each stack once in each step. */
static void merge_cells(struct steps *steps, size_t stack_count)
{
    double *sums = xcalloc(stack_count + 1, sizeof *sums);
    steps->cell_count = 0;
    vector_each (step, &steps->all) {
        size_t kept = 0;
        for (size_t i = 0; i < step->cell_count; i++)
            sums[step->cells[i].stack] += step->cells[i].weight;
        for (size_t i = 0; i < step->cell_count; i++) {
            uint32_t stack = step->cells[i].stack;
            if (sums[stack] > 0)
                step->cells[kept++] = (struct step_cell){stack, (float)sums[stack]};
            sums[stack] = 0;
        }
        step->cell_count = step->cell_capacity = kept;
        step->cells = xreallocarray(step->cells, kept + 1, sizeof *step->cells);
        steps->cell_count += kept;
    }
    free(sums);
}

static void widen(struct steps *steps)
{
    struct steps old = *steps;
    memset(&steps->all, 0, sizeof steps->all);
    lay_out(steps, wider_than(old.width_ns));
    vector_each (step, &old.all)
        absorb(&steps->all.items[steps_index(steps, step->start_ns)], step);
    vector_free(&old.all);
}

struct step *steps_open(struct steps *steps, const struct bucket *bucket, size_t stack_count)
{
    if (steps->cell_count > steps->cells_max) {
        merge_cells(steps, stack_count);
        while (steps->cell_count > steps->cells_max / 4 * 3 && steps->all.count > 1) {
            widen(steps);
            steps->widened = true;
            merge_cells(steps, stack_count);
        }
    }
    struct step *step = &steps->all.items[steps_index(steps, bucket->start_ns)];
    cover(step, bucket->start_ns, bucket->start_ns + bucket->width_ns);
    make_room(step, bucket->count);
    steps->cell_count += bucket->count;
    return step;
}

static bool is_shorter(const struct step *step, uint64_t width_ns)
{
    return step->end_ns - step->start_ns < width_ns;
}

void steps_finish(struct steps *steps, uint64_t least_ns)
{
    while (steps->width_ns < least_ns)
        widen(steps);
    size_t last = 0;
    struct step *all = steps->all.items;
    for (size_t i = 1; i < steps->all.count; i++) {
        if (all[i].start_ns < all[last].end_ns || is_shorter(&all[last], least_ns) ||
            is_shorter(&all[i], least_ns))
            absorb(&all[last], &all[i]);
        else
            all[++last] = all[i];
    }
    steps->all.count = all ? last + 1 : 0;
}

size_t steps_batches(const struct steps *steps, uint64_t least_ns, uint8_t batch_of[STEPS_MAX])
{
    size_t filled = 0, seen = 0;
    uint64_t filled_ns = 0;
    vector_each (step, &steps->all) {
        filled += step->weight > 0;
        filled_ns += step->weight ? step->end_ns - step->start_ns : 0;
    }
    size_t count = filled < STEP_BATCHES_MAX ? filled : STEP_BATCHES_MAX;
    if (least_ns && filled_ns / least_ns < count)
        count = filled_ns / least_ns ?: 1;
    for (size_t i = 0; i < steps->all.count; i++)
        batch_of[i] = filled && steps->all.items[i].weight ? (uint8_t)(seen++ * count / filled) : 0;
    return count;
}
