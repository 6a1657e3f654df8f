#include "profile/formats/folded_header.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/io/file.h"
#include "base/memory.h"

enum {
    LINE_LENGTH_MAX = 400,
    /* Times the thousand nanoseconds of a microsecond, or a million millionths, these still fit. */
    NUMBER_DIGITS_MAX = 12
};

/* The first name of each unit is the one that is written. */
static const struct {
    const char *name;
    enum weight_unit unit;
    uint64_t scale;
} UNITS[] = {
    {"samples", UNIT_SAMPLES, 1},      {"microseconds", UNIT_MICROSECONDS, 1},
    {"us", UNIT_MICROSECONDS, 1},      {"usecs", UNIT_MICROSECONDS, 1},
    {"µs", UNIT_MICROSECONDS, 1},      {"milliseconds", UNIT_MICROSECONDS, 1000},
    {"ms", UNIT_MICROSECONDS, 1000},   {"seconds", UNIT_MICROSECONDS, 1000000},
    {"s", UNIT_MICROSECONDS, 1000000}, {"nanoseconds", UNIT_NANOSECONDS, 1},
    {"ns", UNIT_NANOSECONDS, 1},       {"events", UNIT_EVENTS, 1},
    {"cycles", UNIT_EVENTS, 1},        {"bytes", UNIT_BYTES, 1},
    {"unknown", UNIT_UNKNOWN, 1},
};

const char *weight_unit_name(enum weight_unit unit)
{
    for (size_t i = 0; i < ARRAY_LENGTH(UNITS); i++)
        if (UNITS[i].unit == unit)
            return UNITS[i].name;
    return "unknown";
}

void folded_header_write(const struct folded_header *header, FILE *stream)
{
    fprintf(stream, "# unit=%s%s", weight_unit_name(header->unit), *header->event ? " event=" : "");
    for (const char *at = header->event; *at; at++)
        fputc(isgraph((unsigned char)*at) && *at != ';' ? *at : '_', stream);
    if (header->scale > 1)
        fprintf(stream, " scale=%" PRIu64, header->scale);
    if (header->lost)
        fprintf(stream, " lost=%" PRIu64, header->lost);
    if (header->bias > 0)
        fprintf(stream, " unsampled=%.4f", header->bias);
    fputs(" 0\n", stream);
}

static void set_event(struct folded_header *header, const char *name)
{
    snprintf(header->event, sizeof header->event, "%s", name);
    for (char *at = header->event; *at; at++)
        if (!isgraph((unsigned char)*at))
            *at = '_';
}

/* A unit that is stated but not known here is still not samples. */
static void set_unit(struct folded_header *header, const char *name)
{
    header->unit = UNIT_UNKNOWN;
    for (size_t i = 0; i < ARRAY_LENGTH(UNITS); i++) {
        if (strcasecmp(name, UNITS[i].name) == 0) {
            header->unit = UNITS[i].unit;
            header->scale = UNITS[i].scale;
        }
    }
}

/* Austin's numbers are microseconds, or in its memory mode bytes. */
static const char *set_austin_mode(struct folded_header *header, const char *mode)
{
    if (strcmp(mode, "full") == 0)
        return "announces three numbers for each stack. Run Austin without --full";
    set_unit(header, strcmp(mode, "memory") == 0 ? "bytes" : "microseconds");
    set_event(header, mode);
    return NULL;
}

static const char *read_whole_number(const char *text, uint64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    if (!digits || text[digits] || digits > NUMBER_DIGITS_MAX)
        return "has a field that should be a whole number of at most 12 digits";
    *number = strtoull(text, NULL, 10);
    return NULL;
}

static const char *read_field(struct folded_header *header, const char *key, const char *value)
{
    if (strcmp(key, "unit") == 0)
        set_unit(header, value);
    else if (strcmp(key, "event") == 0)
        set_event(header, value);
    else if (strcmp(key, "scale") == 0)
        return read_whole_number(value, &header->scale);
    else if (strcmp(key, "period") == 0)
        return read_whole_number(value, &header->period);
    else if (strcmp(key, "lost") == 0)
        return read_whole_number(value, &header->lost);
    else if (strcmp(key, "unsampled") == 0)
        header->bias = fmin(1, fmax(0, strtod(value, NULL)));
    return NULL;
}

static const char *read_own(struct folded_header *header, char *words)
{
    const char *fault = NULL;
    for (char *word; !fault && (word = strsep(&words, " "));) {
        const char *key = strsep(&word, "=");
        fault = word ? read_field(header, key, word) : NULL;
    }
    return fault;
}

static const char *read_foreign(struct folded_header *header, char *words)
{
    const char *key = strsep(&words, ":");
    if (!words)
        return NULL;
    words += strspn(words, " \t");
    const char *value = strsep(&words, " \t,");
    if (strcmp(key, "austin") == 0)
        header->by_austin = true;
    else if (header->by_austin && strcmp(key, "mode") == 0)
        return set_austin_mode(header, value);
    else if (strcasecmp(key, "unit") == 0 || strcasecmp(key, "units") == 0)
        set_unit(header, value);
    return NULL;
}

static const char *merge(struct folded_header *header, struct folded_header more)
{
    header->by_austin = more.by_austin;
    if (!more.unit)
        return NULL;
    if (!header->unit) {
        *header = more;
        return NULL;
    }
    if (more.unit != header->unit || more.scale != header->scale ||
        strcmp(more.event, header->event) != 0)
        return "states another unit or event than an earlier line, and the two cannot be added up";
    header->period = more.period == header->period ? more.period : 0;
    header->lost += more.lost;
    header->bias = fmax(header->bias, more.bias);
    return NULL;
}

const char *folded_header_read(struct folded_header *header, const char *line, size_t length)
{
    char copy[LINE_LENGTH_MAX + 1] = "";
    if (length <= LINE_LENGTH_MAX)
        memcpy(copy, line, length);
    char *words = copy + strspn(copy, "# \t");
    struct folded_header more = {.by_austin = header->by_austin};
    const char *fault =
        has_prefix(words, "unit=") ? read_own(&more, words) : read_foreign(&more, words);
    return fault ?: merge(header, more);
}
