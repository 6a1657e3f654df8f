#include "base/iso8601.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"

const char *iso8601_fraction(const char *at, uint32_t *fraction_ns)
{
    *fraction_ns = 0;
    if (*at != '.' && *at != ',')
        return at;
    for (uint32_t place = NS_PER_S / 10; isdigit((unsigned char)*++at); place /= 10)
        *fraction_ns += (uint32_t)(*at - '0') * place;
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

bool iso8601_parse(const char *text, struct iso8601 *time)
{
    struct tm *fields = &time->fields;
    const char *at = strspn(text, "0123456789") == 4 ? read_fields(text, "%Y-%m-%d", fields) : NULL;
    time->has_date = at != NULL;
    time->has_seconds = time->has_zone = false;
    if (at && !*at)
        return true;
    at = at ? at + (strchr("Tt ", *at) != NULL) : text;
    const char *after_seconds = read_fields(at, "%H:%M:%S", fields);
    time->has_seconds = after_seconds != NULL;
    at = after_seconds ?: read_fields(at, "%H:%M", fields);
    if (!at)
        return false;
    at = iso8601_fraction(at, &time->fraction_ns);
    time->has_zone = *at != 0;
    return !time->has_zone || ((at = read_fields(at, " %z", fields)) && !*at);
}

int64_t iso8601_seconds(const struct iso8601 *time)
{
    struct tm fields = time->fields;
    fields.tm_isdst = -1;
    int64_t seconds = time->has_zone ? timegm(&fields) - time->fields.tm_gmtoff : mktime(&fields);
    return fields.tm_mday == time->fields.tm_mday ? seconds : -1;
}
