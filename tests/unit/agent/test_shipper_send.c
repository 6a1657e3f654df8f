#include <criterion/criterion.h>

#include "agent/shipping/shipper_send.h"
#include "base/clock.h"

Test(shipper_backoff, doubles_up_to_half_a_minute_and_is_spread)
{
    cr_assert_eq(shipper_backoff_ns(1, 0, 0), 125 * NS_PER_MS);
    cr_assert_eq(shipper_backoff_ns(1, 0, 1), 250 * NS_PER_MS);
    cr_assert_eq(shipper_backoff_ns(3, 0, 1), NS_PER_S);
    cr_assert_eq(shipper_backoff_ns(UINT32_MAX, 0, 0), 15 * NS_PER_S);
    cr_assert_eq(shipper_backoff_ns(UINT32_MAX, 0, 1), 30 * NS_PER_S);
}

Test(shipper_backoff, waits_as_long_as_the_server_asks_up_to_an_hour)
{
    cr_assert_eq(shipper_backoff_ns(1, 90 * NS_PER_S, 0), 90 * NS_PER_S);
    cr_assert_gt(shipper_backoff_ns(1, 90 * NS_PER_S, 0.5), 90 * NS_PER_S);
    cr_assert_eq(shipper_backoff_ns(1, UINT64_MAX, 0), 3600 * NS_PER_S);
}
