#include "profile/compare/interval.h"

#include <math.h>

#include "base/stats/student.h"

/* Sums of the same weights in another order differ by less than this part of themselves. */
#define ROUNDING 1e-9

/* How far an interval reaches on either side of its estimate. */
struct arms {
    double down, up;
};

static double critical(struct family *family, double degrees)
{
    size_t whole = isinf(degrees) ? 0 : (size_t)fmax(1, degrees);
    double *known = vector_at(&family->criticals, whole);
    if (*known == 0)
        *known = student_critical(COMPARE_ALPHA / (double)family->tests, degrees);
    return *known;
}

static bool has_runs(const struct family *family)
{
    return family->before->source == SPREAD_RUNS || family->after->source == SPREAD_RUNS;
}

/* If nothing changed, all runs vary alike, so both sides' spread is pooled. That also gives a lone
 * run the spread of the other side. A smaller side that varies more keeps its own variance. */
static double reach_of_runs(struct family *family, size_t quantity)
{
    const struct spread *sides[] = {family->before, family->after};
    double squares = 0, degrees = 0, inverse_runs = 0, apart = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(sides); i++) {
        const struct spread *side = sides[i];
        apart += side->variances[quantity];
        if (side->source == SPREAD_RUNS) {
            squares += side->variances[quantity] * (double)side->parts * side->degrees;
            degrees += side->degrees;
        }
        inverse_runs += side->source == SPREAD_RUNS ? 1 / (double)side->parts : 1;
    }
    return critical(family, degrees) * sqrt(fmax(apart, squares / degrees * inverse_runs));
}

/* Welch's interval, with Satterthwaite's degrees of freedom. */
static double reach_of_slices(struct family *family, size_t quantity)
{
    double a = family->before->variances[quantity], b = family->after->variances[quantity];
    double doubt =
        a * a / fmax(1, family->before->degrees) + b * b / fmax(1, family->after->degrees);
    return doubt > 0 ? critical(family, (a + b) * (a + b) / doubt) * sqrt(a + b) : 0;
}

/* What counting alone allows: Wilson's interval for a share, and Poisson's for the total. */
static struct arms floor_of(struct family *family, const struct spread *side, size_t quantity)
{
    if (side->samples == 0)
        return (struct arms){0, 0};
    double value = side->values[quantity], z = critical(family, INFINITY);
    double samples = side->samples / family->allowance;
    if (quantity == QUANTITY_TOTAL) {
        double pull = z * z / samples, reach = sqrt(pull + pull * pull / 4);
        return (struct arms){value * (reach - pull / 2), value * (reach + pull / 2)};
    }
    struct share share = share_at(fmin(value, 1), samples, z);
    return (struct arms){value - share.low, share.high - value};
}

static double bias_of(const struct spread *side, size_t quantity)
{
    return side->bias * (quantity == QUANTITY_TOTAL ? side->values[quantity] : 1);
}

bool family_can_judge(const struct family *family)
{
    const struct spread *before = family->before, *after = family->after;
    return has_runs(family) || (before->samples > 0 && after->samples > 0);
}

struct change family_change(struct family *family, size_t quantity)
{
    struct change change = {family->before->values[quantity], family->after->values[quantity],
                            .low = NAN, .high = NAN};
    double shift = change.after - change.before;
    if (!family_can_judge(family) || isnan(shift))
        return change;
    double reach = (has_runs(family) ? reach_of_runs : reach_of_slices)(family, quantity);
    /* Newcombe's way to join two lopsided intervals into one for their difference. */
    struct arms before = floor_of(family, family->before, quantity);
    struct arms after = floor_of(family, family->after, quantity);
    double bias = bias_of(family->before, quantity) + bias_of(family->after, quantity);
    change.low = shift - fmax(reach, hypot(after.down, before.up)) - bias;
    change.high = shift + fmax(reach, hypot(after.up, before.down)) + bias;
    change.low = fmax(change.low, quantity == QUANTITY_TOTAL ? -INFINITY : -1);
    change.high = fmin(change.high, quantity == QUANTITY_TOTAL ? INFINITY : 1);
    change.significant =
        (change.low > 0 || change.high < 0) && fabs(shift) > ROUNDING * change.before;
    return change;
}

void comparison_family_free(struct family *family)
{
    vector_free(&family->criticals);
}
