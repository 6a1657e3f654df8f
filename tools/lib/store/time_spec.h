/* A point in time as --from and --to spell it: "1.5s" into a recording, "now-15m",
 * "2026-03-01T21:47:00+01:00" (local time without a zone), "21:47" (the latest such) or
 * "@1772398020". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* All zeroes is "not given". */
struct time_spec {
    enum {
        TIME_SPEC_NONE,
        TIME_SPEC_OFFSET, /* from the start of a recording */
        TIME_SPEC_WALL,   /* since 1970 */
    } kind;
    uint64_t ns;
};

int time_spec_parse(const char *text, uint64_t now_wall_ns, struct time_spec *spec,
                    struct error *error);
/* As nanoseconds since 1970, given the start that an offset counts from. */
uint64_t time_spec_wall_ns(struct time_spec spec, uint64_t start_wall_ns, uint64_t if_none);
