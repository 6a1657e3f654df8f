#include <criterion/criterion.h>
#include <math.h>

#include "models/sample/jitter.h"
#include "stacks/address_space.h"
#include "stacks/symbols/symbols.h"

Test(address_space, agrees_with_a_table_of_every_address)
{
    enum {
        ADDRESSES = 200
    };
    struct address_space space = {0};
    uint64_t offsets[ADDRESSES] = {0};
    unsigned short seed[3] = {1, 1, 1};
    for (uint64_t round = 1; round < 400; round++) {
        uint64_t start = nrand48(seed) % (ADDRESSES - 40), end = start + nrand48(seed) % 40;
        address_space_map(&space, (struct mapping){start, end, round * 1000, NULL});
        for (uint64_t at = start; at < end; at++)
            offsets[at] = round * 1000 + at - start;
        for (uint64_t at = 0; at < ADDRESSES; at++) {
            const struct mapping *found = address_space_find(&space, at);
            if ((found ? at - found->start + found->file_offset : 0) != offsets[at])
                cr_assert_fail("address %lu in round %lu", at, round);
        }
    }
    address_space_clear(&space);
}

Test(symbols, an_address_between_functions_gets_no_name)
{
    struct symbols symbols = {0};
    symbols_add(&symbols, 0x300, 0x340, "second", 0);
    symbols_add(&symbols, 0x100, 0x140, "__alias", 2);
    symbols_add(&symbols, 0x100, 0x140, "first", 1);
    symbols_sort(&symbols);
    cr_assert_str_eq(symbols_name(&symbols, symbols_find(&symbols, 0x13f)), "first");
    cr_assert_str_eq(symbols_name(&symbols, symbols_find(&symbols, 0x300)), "second");
    cr_assert_null(symbols_find(&symbols, 0x140));
    cr_assert_null(symbols_find(&symbols, 0xff));
    symbols_free(&symbols);
}

/* The share of 3,000 samples that land in the first 30% of a cycle. */
static double share_seen(uint64_t period_ns, uint64_t cycle_ns)
{
    int hits = 0;
    for (uint64_t n = 0; n < 3000; n++)
        hits += n * period_ns % cycle_ns < cycle_ns * 3 / 10;
    return hits / 3000.0;
}

Test(jitter, the_rate_stays_within_5_percent_and_out_of_step)
{
    const uint64_t rates_hz[] = {99, 100, 997, 1000, 4000, 5200};
    cr_assert_eq(share_seen(1000000, 1000000), 1, "without jitter, this test would fail");
    for (size_t i = 0; i < ARRAY_LENGTH(rates_hz); i++) {
        uint64_t nominal_ns = 1000000000 / rates_hz[i];
        for (uint64_t seed = 0; seed < 200; seed++) {
            uint64_t period_ns = jitter_period_ns(nominal_ns, seed);
            cr_assert_lt(fabs((double)nominal_ns / (double)period_ns - 1), 0.05);
            cr_assert_float_eq(share_seen(period_ns, 1000000), 0.3, 0.025);
            cr_assert_float_eq(share_seen(period_ns, nominal_ns), 0.3, 0.025);
        }
    }
}
