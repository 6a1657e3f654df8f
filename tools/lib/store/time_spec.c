#include "store/time_spec.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/iso8601.h"

#define LATEST_S INT64_C(9000000000) /* in the year 2255; in nanoseconds it still fits 63 bits */

/* A time of day with no date is the latest such time. */
static bool parse_calendar(const char *text, uint64_t now_wall_ns, uint64_t *ns)
{
    time_t now = (time_t)(now_wall_ns / NS_PER_S);
    struct iso8601 time = {0};
    localtime_r(&now, &time.fields);
    time.fields.tm_hour = time.fields.tm_min = time.fields.tm_sec = 0;
    if (!iso8601_parse(text, &time))
        return false;
    int64_t seconds = iso8601_seconds(&time);
    if (!time.has_date && time.has_zone) {
        const int64_t day = 86400;
        seconds = now - ((now - seconds) % day + day) % day;
    } else if (!time.has_date && seconds > now) {
        time.fields.tm_mday--;
        time.fields.tm_isdst = -1;
        seconds = mktime(&time.fields);
    }
    if (seconds < 0 || seconds > LATEST_S)
        return false;
    *ns = (uint64_t)seconds * NS_PER_S + time.fraction_ns;
    return true;
}

static bool parse_unix_time(const char *text, uint64_t *ns)
{
    char *rest;
    long long seconds = strtoll(text, &rest, 10);
    if (!isdigit((unsigned char)*text) || seconds > LATEST_S)
        return false;
    uint32_t fraction_ns;
    bool is_all = !*iso8601_fraction(rest, &fraction_ns);
    *ns = (uint64_t)seconds * NS_PER_S + fraction_ns;
    return is_all;
}

static bool parse_length(const char *text, uint64_t *ns)
{
    struct error unused;
    return duration_parse(text, NS_PER_S, ns, &unused) == 0;
}

static bool parse_from_now(const char *text, uint64_t now_wall_ns, uint64_t *ns)
{
    uint64_t length_ns = 0;
    if (*text && (!strchr("+-", *text) || !parse_length(text + 1, &length_ns)))
        return false;
    if (*text == '+')
        *ns = now_wall_ns + length_ns;
    else
        *ns = length_ns < now_wall_ns ? now_wall_ns - length_ns : 0;
    return true;
}

int time_spec_parse(const char *text, uint64_t now_wall_ns, struct time_spec *spec,
                    struct error *error)
{
    *spec = (struct time_spec){.kind = TIME_SPEC_WALL};
    bool understood;
    if (*text == '@') {
        understood = parse_unix_time(text + 1, &spec->ns);
    } else if (has_prefix(text, "now")) {
        understood = parse_from_now(text + strlen("now"), now_wall_ns, &spec->ns);
    } else if (strpbrk(text, ":-")) {
        understood = parse_calendar(text, now_wall_ns, &spec->ns);
    } else {
        spec->kind = TIME_SPEC_OFFSET;
        understood = parse_length(text, &spec->ns);
    }
    if (understood)
        return 0;
    return error_usage(error,
                       "'%.100s' is no time. Give an offset (1.5s), now-15m, 21:47, "
                       "2026-03-01T21:47:00Z, or @ and seconds since 1970",
                       text);
}

uint64_t time_spec_wall_ns(struct time_spec spec, uint64_t start_wall_ns, uint64_t if_none)
{
    if (spec.kind == TIME_SPEC_NONE)
        return if_none;
    return spec.ns + (spec.kind == TIME_SPEC_OFFSET ? start_wall_ns : 0);
}
