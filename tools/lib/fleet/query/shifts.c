#include "fleet/query/shifts.h"

#include <math.h>
#include <stdbool.h>

#include "base/memory.h"
#include "base/stats/student.h"

#define CHI_SQUARED_MEDIAN 0.4549 /* of one degree of freedom */
#define CORRELATION_MAX 0.98

enum {
    BLOCKS_MIN = 6
};

/* Steps are labelled 0 for the rest of the range, and from 1 for the windows taken so far. */
struct model {
    const struct share_step *steps;
    size_t count;
    unsigned char *labels;
    struct share_step sums[SHIFTS_MAX + 1]; /* by label */
};

static void add(struct share_step *sum, struct share_step more)
{
    sum->part += more.part;
    sum->whole += more.whole;
    sum->squared_weights += more.squared_weights;
}

static double share_of(struct share_step step)
{
    return fmin(1, step.part / step.whole);
}

static double samples_of(struct share_step step)
{
    return step.whole * step.whole / step.squared_weights;
}

static void relabel(struct model *model, struct shift window, size_t label)
{
    for (size_t i = window.first; i < window.end; i++)
        model->labels[i] = (unsigned char)label;
    for (size_t i = 0; i <= SHIFTS_MAX; i++)
        model->sums[i] = (struct share_step){0};
    for (size_t i = 0; i < model->count; i++)
        add(&model->sums[model->labels[i]], model->steps[i]);
}

/* The window of the rest whose share differs most from what then remains. A split in two can be
 * read either way: it is a burst at the start if that is short, and else a lasting step. */
static struct shift best_window(const struct model *model)
{
    struct share_step rest = model->sums[0];
    struct shift best = {0};
    double share = share_of(rest);
    for (size_t first = 0; first < model->count; first++) {
        double excess = 0, whole = 0;
        size_t limit = first ? model->count : model->count / 4;
        for (size_t i = first; i < limit && !model->labels[i]; i++) {
            excess += model->steps[i].part - share * model->steps[i].whole;
            whole += model->steps[i].whole;
            double size = whole * (rest.whole - whole);
            bool allowed =
                i + 1 < model->count ? whole < 0.9 * rest.whole : first > model->count / 4;
            if (allowed && whole < 0.999 * rest.whole && excess * excess > best.strength * size)
                best = (struct shift){first, i + 1, excess * excess / size};
        }
    }
    return best;
}

static double divergence(double p, double q)
{
    return (p > 0 ? p * log(p / q) : 0) + (p < 1 ? (1 - p) * log((1 - p) / (1 - q)) : 0);
}

/* Like z squared, but it also holds where counts are small. */
static double likelihood_ratio(struct share_step a, struct share_step b)
{
    double n = samples_of(a), m = samples_of(b);
    double pooled = (n * share_of(a) + m * share_of(b)) / (n + m);
    if (pooled <= 0 || pooled >= 1)
        return 0;
    return 2 * (n * divergence(share_of(a), pooled) + m * divergence(share_of(b), pooled));
}

/* How far each step is from its label's share, in standard errors of counting. A window's outer
 * steps are left out: a burst fills only part of them, and that is no noise. */
static size_t residuals_of(const struct model *model, double *residuals)
{
    const unsigned char *labels = model->labels;
    size_t count = 0;
    for (size_t i = 0; i < model->count; i++) {
        bool inner =
            i && i + 1 < model->count && labels[i - 1] == labels[i] && labels[i + 1] == labels[i];
        if (labels[i] && !inner)
            continue;
        double share = share_of(model->sums[labels[i]]);
        double variance = share * (1 - share) / samples_of(model->steps[i]);
        residuals[count++] =
            variance > 0 ? (share_of(model->steps[i]) - share) / sqrt(variance) : 0;
    }
    return count;
}

struct noise {
    double dispersion;  /* a block's variance, over that of independent samples */
    double correlation; /* between neighbouring blocks: a cautious figure */
    double degrees;
};

static struct noise noise_of(const double *residuals, size_t count, size_t block, size_t windows)
{
    double squares = 0, products = 0, previous = 0, blocks = 0;
    for (size_t first = 0; first + block <= count; first += block) {
        double sum = 0;
        for (size_t i = first; i < first + block; i++)
            sum += residuals[i];
        squares += sum * sum;
        products += sum * previous;
        previous = sum;
        blocks++;
    }
    double degrees = fmax(1, blocks - 1 - (double)windows);
    double measured = squares > 0 ? fmax(0, products / squares) : 0, squared = measured * measured;
    /* Fitting means, and choosing where they change, takes correlation out of the residuals. */
    double bias = (1 + 3 * measured) * (1 + 2 * (double)windows) / blocks;
    double error = sqrt((1 - squared) / blocks);
    return (struct noise){squares / (double)block / degrees,
                          fmin(CORRELATION_MAX, measured + bias + error),
                          fmax(1, degrees * (1 - squared) / (1 + squared))};
}

/* The dispersion of a sum of `length` steps. A slow drift hides under the scatter of single steps
 * and shows in blocks of them, so each size of block is tried, and the worst is believed. */
static double dispersion_over(size_t length, const double *residuals, size_t count, size_t windows)
{
    double worst = 0;
    for (size_t block = 1; block == 1 || (block <= length && count / block >= BLOCKS_MIN);
         block *= 2) {
        struct noise noise = noise_of(residuals, count, block, windows);
        double alike =
            fmin((double)length / (double)block, (1 + noise.correlation) / (1 - noise.correlation));
        worst = fmax(worst, noise.dispersion * alike);
    }
    return worst;
}

/* Whether each window stands out from the rest, in the noise that all of them leave. */
static bool all_stand_out(const struct model *model, struct shift *found, size_t windows,
                          double alpha, double dispersion)
{
    double *residuals = xcalloc(model->count, sizeof *residuals);
    size_t count = residuals_of(model, residuals);
    double by_counting = student_critical(alpha, INFINITY);
    double by_spread = student_critical(alpha, noise_of(residuals, count, 1, windows).degrees);
    bool all = true;
    for (size_t i = 0; i < windows && all; i++) {
        struct share_step inside = model->sums[i + 1], rest = model->sums[0];
        double measured = dispersion_over(found[i].end - found[i].first, residuals, count, windows);
        found[i].strength = likelihood_ratio(inside, rest);
        all = fabs(share_of(inside) - share_of(rest)) >= SHIFT_MIN &&
              found[i].strength > by_counting * by_counting * dispersion &&
              found[i].strength > by_spread * by_spread * measured;
    }
    free(residuals);
    return all;
}

size_t shifts_find(const struct share_step *steps, size_t count, double alpha, double dispersion,
                   struct shift found[SHIFTS_MAX])
{
    struct model model = {steps, count, .labels = xcalloc(count + 1, 1)};
    relabel(&model, (struct shift){0}, 0);
    /* One burst would pass for noise while another is tested, so several are taken out at once. */
    size_t windows = 0;
    while (windows < SHIFTS_MAX && count >= SHIFT_STEPS_MIN * (windows + 1)) {
        found[windows] = best_window(&model);
        if (!found[windows].end)
            break;
        relabel(&model, found[windows], windows + 1);
        windows++;
    }
    alpha /= SHIFTS_MAX * (double)count * (double)(count + 1) / 2;
    while (windows && !all_stand_out(&model, found, windows, alpha, dispersion))
        relabel(&model, found[--windows], 0);
    free(model.labels);
    return windows;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double shifts_dispersion(const struct share_step *steps, size_t count)
{
    VECTOR(double) ratios = {0};
    for (size_t i = 1; i < count; i++)
        vector_push(&ratios, likelihood_ratio(steps[i - 1], steps[i]));
    vector_sort(&ratios, compare_doubles);
    double median = ratios.count ? ratios.items[(ratios.count - 1) / 2] : 0;
    vector_free(&ratios);
    return median / CHI_SQUARED_MEDIAN;
}
