#include "query/request_files/log_times.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/text_file.h"
#include "base/iso8601.h"
#include "query/request_files/number_forms.h"

static const struct {
    uint64_t ns;
    const char *name;
} UNITS[] = {{1, "nanoseconds"},
             {NS_PER_S, "seconds"},
             {NS_PER_US, "microseconds"},
             {NS_PER_MS, "milliseconds"}};

static bool read_plain(const char *at, struct log_time *time)
{
    const char *start = at;
    for (time->whole = 0; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(time->whole, 10, &time->whole) ||
            __builtin_add_overflow(time->whole, *at - '0', &time->whole))
            return false;
    return at > start && !*iso8601_fraction(at, &time->billionths);
}

/* Without a zone it is UTC: the zone of the machine that reads the log would be a guess. */
static bool read_date(const char *text, struct log_time *time)
{
    struct iso8601 date = {0};
    if (!iso8601_parse(text, &date) || !date.has_date || !date.has_seconds)
        return false;
    date.has_zone = true;
    int64_t seconds = iso8601_seconds(&date);
    time->billionths = date.fraction_ns;
    time->whole = (uint64_t)seconds;
    return seconds >= 0;
}

int log_time_parse(const char *text, size_t length, struct log_time *time, struct error *error)
{
    if (read_plain(text, time) || read_date(text, time))
        return 0;
    struct plain_number number;
    bool is_number =
        number_read(text, length, '.', &number) || number_read(text, length, ',', &number);
    if (is_number && read_plain(number.text, time))
        return 0;
    if (is_number && strpbrk(number.text, "eE"))
        return error_set(error, 0,
                         "the time '%s' has an exponent, and may have been rounded. Write all its "
                         "digits",
                         excerpt_of(text, length).text);
    return error_set(error, 0, "'%s' is no time. Write nanoseconds, seconds or ISO 8601",
                     excerpt_of(text, length).text);
}

static __int128 converted(const struct log_clock *clock, struct log_time time)
{
    return (__int128)time.whole * clock->unit_ns + time.billionths * clock->unit_ns / NS_PER_S +
           clock->offset_ns;
}

uint64_t log_clock_convert(const struct log_clock *clock, struct log_time time)
{
    __int128 ns = converted(clock, time);
    return ns < 0 ? 0 : ns > INT64_MAX ? INT64_MAX : (uint64_t)ns;
}

struct fit {
    struct log_clock clock;
    const char *unit;
    bool wall;
    size_t inside;
    double gap_ns; /* from the run to the nearest span: negative if that is earlier */
    double misfit; /* the same as a ratio, by which a wrong unit is far worse than a wrong origin */
};

static void measure_fit(struct fit *fit, const struct log_span *spans, size_t count,
                        const struct stored_run *run)
{
    __int128 nearest = (__int128)1 << 120, sign = 1;
    for (size_t i = 0; i < count; i++) {
        __int128 after = converted(&fit->clock, spans[i].begin) - run->end_ns;
        __int128 before = run->start_ns - converted(&fit->clock, spans[i].end);
        __int128 gap = after > before ? after : before;
        fit->inside += gap <= 0;
        if (gap < nearest) {
            nearest = gap;
            sign = after > before ? 1 : -1;
        }
    }
    fit->gap_ns = (double)(sign * nearest);
    double start_ns = (double)(run->start_ns - fit->clock.offset_ns) + 1;
    fit->misfit = fabs(log(fmax(start_ns + fit->gap_ns, 1) / start_ns));
}

static int refuse_clock(const struct fit *fit, const char *name, struct error *error)
{
    bool wall = fit->wall;
    uint64_t gap_ns = (uint64_t)fmin(fabs(fit->gap_ns), 1e19);
    return error_set(
        error, 0,
        "no time in %s falls in the recording. Read as %s of %s, the nearest is %s %s. "
        "The log is of another run, or on another clock%s. Write CLOCK_MONOTONIC or "
        "the time since 1970, on the recorded machine",
        name, fit->unit, wall ? "the wall clock" : "CLOCK_MONOTONIC", duration_text(gap_ns).text,
        fit->gap_ns < 0 ? "before its start" : "after its end",
        wall ? ", such as local time without its zone"
             : ", such as one that starts with the program");
}

int log_clock_choose(struct log_clock *clock, const struct log_span *spans, size_t count,
                     const char *name, const struct stored_run *run, struct notes *notes,
                     struct error *error)
{
    struct fit best = {.misfit = INFINITY, .unit = UNITS[0].name};
    /* The target's clock comes first. Part of the target may be on cst's, which is the second. */
    const __int128 offsets_ns[] = {-(__int128)run->clock_lead_ns, 0,
                                   (__int128)run->start_ns - run->start_wall_ns};
    const size_t wall = ARRAY_LENGTH(offsets_ns) - 1;
    for (size_t origin = !run->clock_lead_ns; origin < wall + (run->start_wall_ns != 0); origin++)
        for (size_t i = 0; i < ARRAY_LENGTH(UNITS) && best.inside <= count / 2; i++) {
            struct fit fit = {.clock = {UNITS[i].ns, offsets_ns[origin]},
                              .unit = UNITS[i].name,
                              .wall = origin == wall};
            measure_fit(&fit, spans, count, run);
            if (fit.inside > best.inside || (!best.inside && fit.misfit < best.misfit))
                best = fit;
        }
    if (!best.inside)
        return refuse_clock(&best, name, error);
    if (best.wall)
        notes_add(notes,
                  "%s is on the wall clock, in %s, and was converted. If that clock was set during "
                  "the run, later samples go to the wrong requests.",
                  name, best.unit);
    if (best.inside <= count / 2)
        notes_add(notes,
                  "Only %s of the %s lines of %s fall in the recording. If it should cover them "
                  "all, the log's clock is offset, and samples go to the wrong requests.",
                  with_commas(best.inside).text, with_commas(count).text, name);
    *clock = best.clock;
    return 0;
}
