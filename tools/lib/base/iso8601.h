/* Dates and times as ISO 8601 writes them, such as "2026-03-01T21:47:00.25+01:00". Each reader
 * decides what a missing date, time of day or zone means. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct iso8601 {
    struct tm fields; /* tm_gmtoff holds the zone */
    uint32_t fraction_ns;
    bool has_date, has_seconds, has_zone;
};

/* Reads a date, a time of day, or both. Fields that the text leaves out keep their values. */
bool iso8601_parse(const char *text, struct iso8601 *time);
/* Seconds since 1970, or -1 for a day that does not exist. Without a zone, it is local time. */
int64_t iso8601_seconds(const struct iso8601 *time);
/* Reads ".25" or ",25", if that is at `at`, without the rounding of a double. Returns the rest. */
const char *iso8601_fraction(const char *at, uint32_t *fraction_ns);
