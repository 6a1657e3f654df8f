/* Whose clock the entry of a writer that has ended was made on. */
#include <criterion/criterion.h>

#include "base/clock.h"
#include "recorder/marks/clocks.h"

#define NOW_NS (9000 * NS_PER_S)
#define MADE_NS (NOW_NS - 5 * NS_PER_MS)

static struct writer_clocks clocks;

static void release(void)
{
    writer_clocks_free(&clocks);
}

TestSuite(marks_clocks, .fini = release);

static uint64_t convert(int64_t lead_s)
{
    uint64_t written_ns = MADE_NS + (uint64_t)lead_s * NS_PER_S;
    return writer_clocks_convert(&clocks, 0, written_ns, NOW_NS - 10 * NS_PER_MS, NOW_NS);
}

Test(marks_clocks, a_clock_that_was_met_is_told_from_the_others)
{
    static const int64_t leads_s[] = {5000, 1, -1, -8000};
    for (size_t i = 0; i < ARRAY_LENGTH(leads_s); i++)
        vector_push(&clocks.leads_ns, leads_s[i] * (int64_t)NS_PER_S);
    cr_assert_eq(convert(0), MADE_NS);
    for (size_t i = 0; i < ARRAY_LENGTH(leads_s); i++)
        cr_assert_eq(convert(leads_s[i]), MADE_NS);
    cr_assert_eq(writer_clocks_least_lead_ns(&clocks), -8000 * (int64_t)NS_PER_S);
}

Test(marks_clocks, one_that_was_never_met_gives_no_time)
{
    cr_assert_eq(convert(0), MADE_NS);
    cr_assert_eq(convert(1), 0);
    cr_assert_eq(convert(-1), 0);
}
