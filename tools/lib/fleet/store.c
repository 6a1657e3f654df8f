#include "fleet/store.h"

#include "base/clock.h"

#define HOUR_NS (3600 * NS_PER_S)
#define DAY_NS (24 * HOUR_NS)

const uint64_t tier_width_ns[TIER_COUNT] = {10 * NS_PER_S, 300 * NS_PER_S, HOUR_NS, DAY_NS};

const struct fleet_rules fleet_default_rules = {
    .keep_ns = {2 * HOUR_NS, DAY_NS, 30 * DAY_NS, 400 * DAY_NS}, .series_max = 200000};

struct bucket_place upload_place(const struct upload *upload)
{
    uint64_t length_ns = upload->end_wall_ns - upload->start_wall_ns;
    uint64_t middle_ns = upload->start_wall_ns + length_ns / 2;
    /* Senders' timers are not exact, and 11 s should not cost the resolution of 5 minutes. */
    unsigned tier = 0;
    while (tier + 1 < TIER_COUNT && length_ns > 2 * tier_width_ns[tier])
        tier++;
    return (struct bucket_place){tier, middle_ns - middle_ns % tier_width_ns[tier]};
}
