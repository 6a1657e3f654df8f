#include "base/stats/histogram.h"

#include <sys/param.h>

#include "base/clock.h"

enum {
    SLICES = 1 << HISTOGRAM_SLICE_BITS,
    BAR_WIDTH = 40
};

static unsigned histogram_power_of(uint64_t duration_ns)
{
    return 63 - (unsigned)__builtin_clzll(duration_ns | 1);
}

/* A slice is 2^this wide. Below 64 ns each duration has a slice of its own. */
static unsigned width_bits(unsigned power)
{
    return power > HISTOGRAM_SLICE_BITS ? power - HISTOGRAM_SLICE_BITS : 0;
}

void histogram_add(struct histogram *histogram, uint64_t duration_ns)
{
    unsigned power = histogram_power_of(duration_ns);
    histogram->slices[power][(duration_ns >> width_bits(power)) % SLICES]++;
    histogram->min_ns = histogram->count++ ? MIN(histogram->min_ns, duration_ns) : duration_ns;
    histogram->max_ns = MAX(histogram->max_ns, duration_ns);
    histogram->total_ns += duration_ns;
}

static uint64_t middle_of(unsigned power, uint64_t slice)
{
    if (power < HISTOGRAM_SLICE_BITS)
        return slice;
    return ((SLICES + slice) << width_bits(power)) + (UINT64_C(1) << width_bits(power)) / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (histogram->count * percent + 99) / 100, seen = 0;
    for (unsigned power = 0; power < HISTOGRAM_POWERS && rank < histogram->count; power++)
        for (unsigned slice = 0; slice < SLICES; slice++)
            if ((seen += histogram->slices[power][slice]) >= rank)
                return MAX(histogram->min_ns, MIN(middle_of(power, slice), histogram->max_ns));
    return histogram->max_ns;
}

uint64_t histogram_bucket(const struct histogram *histogram, unsigned power)
{
    uint64_t count = 0;
    for (unsigned slice = 0; slice < SLICES; slice++)
        count += histogram->slices[power][slice];
    return count;
}

void histogram_draw(const struct histogram *histogram, struct text *out)
{
    unsigned first = histogram_power_of(histogram->min_ns);
    unsigned last = histogram_power_of(histogram->max_ns);
    uint64_t tallest = 1;
    for (unsigned power = first; power <= last; power++)
        tallest = MAX(tallest, histogram_bucket(histogram, power));
    for (unsigned power = first; power <= last; power++) {
        uint64_t count = histogram_bucket(histogram, power);
        text_printf(
            out, "  %9s to %9s %11s%s", duration_text(power ? UINT64_C(1) << power : 0).text,
            duration_text(UINT64_C(2) << power).text, with_commas(count).text, count ? " " : "");
        /* Rounded up: the one slow call is what the reader is looking for. */
        for (uint64_t i = 0; i < (count * BAR_WIDTH + tallest - 1) / tallest; i++)
            text_add_char(out, '#');
        text_add_char(out, '\n');
    }
}
