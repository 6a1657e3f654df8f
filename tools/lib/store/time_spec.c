#include "store/time_spec.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/io/file.h"

#define LATEST_S INT64_C(9000000000) /* in the year 2255; in nanoseconds it still fits 63 bits */

/* Reads ".25", if that is what follows, without the rounding of a double. */
static const char *read_fraction(const char *at, uint64_t *ns)
{
    if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
        return at;
    for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)*++at); unit /= 10)
        *ns += (uint64_t)(*at - '0') * unit;
    return at;
}

/* strptime leaves fields changed when it fails half way. */
static const char *read_fields(const char *text, const char *format, struct tm *fields)
{
    struct tm trial = *fields;
    const char *rest = strptime(text, format, &trial);
    if (rest)
        *fields = trial;
    return rest;
}

/* Seconds since 1970, or -1 for a day that does not exist. */
static int64_t seconds_of(struct tm fields, bool zoned)
{
    int day = fields.tm_mday;
    long offset = fields.tm_gmtoff;
    fields.tm_isdst = -1;
    int64_t seconds = zoned ? timegm(&fields) - offset : mktime(&fields);
    return fields.tm_mday == day ? seconds : -1;
}

static bool parse_calendar(const char *text, uint64_t now_wall_ns, uint64_t *ns)
{
    time_t now = (time_t)(now_wall_ns / NS_PER_S);
    struct tm fields;
    localtime_r(&now, &fields);
    fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
    const char *at =
        strspn(text, "0123456789") == 4 ? read_fields(text, "%Y-%m-%d", &fields) : NULL;
    bool dated = at != NULL, zoned = false;
    if (!dated || *at) {
        at = dated ? at + (strchr("Tt ", *at) != NULL) : text;
        if (!(at = read_fields(at, "%H:%M:%S", &fields) ?: read_fields(at, "%H:%M", &fields)))
            return false;
        at = read_fraction(at, ns);
        zoned = *at != 0;
        if (zoned && (!(at = read_fields(at, "%z", &fields)) || *at))
            return false;
    }
    int64_t seconds = seconds_of(fields, zoned);
    if (!dated && zoned) {
        const int64_t day = 86400;
        seconds = now - ((now - seconds) % day + day) % day;
    } else if (!dated && seconds > now) {
        fields.tm_mday--;
        fields.tm_isdst = -1;
        seconds = mktime(&fields);
    }
    if (seconds < 0 || seconds > LATEST_S)
        return false;
    *ns += (uint64_t)seconds * NS_PER_S;
    return true;
}

static bool parse_unix_time(const char *text, uint64_t *ns)
{
    char *rest;
    long long seconds = strtoll(text, &rest, 10);
    if (!isdigit((unsigned char)*text) || seconds > LATEST_S)
        return false;
    *ns = (uint64_t)seconds * NS_PER_S;
    return !*read_fraction(rest, ns);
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

int time_spec_parse(const char *text, uint64_t now_wall_ns, struct time_spec *moment,
                    struct error *error)
{
    *moment = (struct time_spec){.kind = TIME_SPEC_WALL};
    bool understood;
    if (*text == '@') {
        understood = parse_unix_time(text + 1, &moment->ns);
    } else if (has_prefix(text, "now")) {
        understood = parse_from_now(text + strlen("now"), now_wall_ns, &moment->ns);
    } else if (strpbrk(text, ":-")) {
        understood = parse_calendar(text, now_wall_ns, &moment->ns);
    } else {
        moment->kind = TIME_SPEC_OFFSET;
        understood = parse_length(text, &moment->ns);
    }
    if (understood)
        return 0;
    return error_usage(error,
                       "'%.100s' is no time. Give an offset (1.5s), now-15m, 21:47, "
                       "2026-03-01T21:47:00Z, or @ and seconds since 1970",
                       text);
}

uint64_t time_spec_wall_ns(struct time_spec moment, uint64_t start_wall_ns, uint64_t if_none)
{
    if (moment.kind == TIME_SPEC_NONE)
        return if_none;
    return moment.ns + (moment.kind == TIME_SPEC_OFFSET ? start_wall_ns : 0);
}
