#include "profile/formats/folded_read.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "profile/formats/folded_guess.h"
#include "profile/formats/folded_lines.h"
#include "profile/formats/named_frames.h"

struct reader {
    struct profile *profile;
    struct read_limits limits;
    bool has_threads;
    uint64_t scale; /* the weight for 1 in the file */
    size_t calls;
    uint32_t user_module, kernel_module;
    VECTOR(frame_id) frame_of_name; /* by string_id, plus one */
    struct text name;
};

static size_t first_name_length(const char *stack, size_t length)
{
    const char *separator = memchr(stack, ';', length);
    return separator ? (size_t)(separator - stack) : length;
}

static bool begins_with_root(const char *stack, size_t length)
{
    static const char *const roots[] = {
        "_start",
        "main",
        "__libc_start_main",
        "__libc_start_call_main",
        "clone",
        "clone3",
        "__clone",
        "__clone3",
        "__GI___clone",
        "__GI___clone3",
        "start_thread",
        "thread_start",
        "runtime.goexit",
        "runtime.goexit.abi0",
        "runtime.main",
        "start",
        "[truncated]",
    };
    length = first_name_length(stack, length);
    for (size_t i = 0; i < ARRAY_LENGTH(roots); i++)
        if (strlen(roots[i]) == length && memcmp(roots[i], stack, length) == 0)
            return true;
    return false;
}

/* By weight, so that a thread which is called "main" does not hide the others. */
static bool begins_with_threads(const struct folded_lines *text)
{
    double votes = 0;
    vector_each (line, &text->lines) {
        size_t first = first_name_length(line->stack, line->length);
        bool root_first = begins_with_root(line->stack, line->length);
        bool root_second = first < line->length &&
                           begins_with_root(line->stack + first + 1, line->length - first - 1);
        votes += ((double)line->whole + line->fraction) * (root_second - root_first);
    }
    return votes > 0;
}

static string_id add_name(struct reader *reader, const char *name, size_t length)
{
    text_truncate(&reader->name, 0);
    text_add_bytes(&reader->name, name, length);
    return stack_table_add_string(reader->profile->table,
                                  length ? text_string(&reader->name) : UNNAMED);
}

static frame_id frame_of(struct reader *reader, string_id id)
{
    struct stack_table *table = reader->profile->table;
    frame_id *known = vector_at(&reader->frame_of_name, id);
    if (*known)
        return *known - 1;
    const char *name = stack_table_string(table, id);
    uint32_t module = has_extension(name, "_[k]") ? reader->kernel_module : reader->user_module;
    *known = 1 + (name_is_label(name)
                      ? stack_table_add_label(table, name)
                      : named_frames_add(table, module, &(struct source_line){.function = id}, 1));
    return *known - 1;
}

static int read_stack(struct reader *reader, const struct folded_line *line,
                      struct profile_row *row, struct error *error)
{
    struct profile *profile = reader->profile;
    for (size_t at = 0, depth = 1; at <= line->length; depth++) {
        if (depth > reader->limits.depth)
            return error_set(error, EFBIG, "line %zu has a stack deeper than the limit of %zu",
                             line->number, reader->limits.depth);
        if (++reader->calls > reader->limits.calls)
            return error_set(error, EFBIG, "at line %zu the stacks exceed the limit of %zu frames",
                             line->number, reader->limits.calls);
        size_t length = first_name_length(line->stack + at, line->length - at);
        string_id name = add_name(reader, line->stack + at, length);
        if (at == 0 && reader->has_threads)
            row->thread = name;
        else
            row->stack = stack_table_push(profile->table, row->stack, frame_of(reader, name));
        if (depth <= 2 && strcmp(text_string(&reader->name), "[truncated]") == 0)
            profile->truncated += row->amount.samples;
        at += length + 1;
    }
    return 0;
}

static int add_line(struct reader *reader, const struct folded_line *line, struct error *error)
{
    struct profile *profile = reader->profile;
    uint64_t room = INT64_MAX - MAX(profile->total.weight, profile->lost);
    if (line->whole >= room / reader->scale)
        return error_set(error, 0, "at line %zu the weights add up to too much", line->number);
    uint64_t weight =
        line->whole * reader->scale + (uint64_t)llround(line->fraction * (double)reader->scale);
    if (!weight)
        return 0;
    if (!profile->uncounted && line->length == strlen("[lost]") &&
        memcmp(line->stack, "[lost]", line->length) == 0) {
        profile->lost += weight / profile->period;
        return 0;
    }
    struct profile_row row = {
        .amount = {.samples = profile->uncounted ? 0 : weight / profile->period, .weight = weight}};
    if (read_stack(reader, line, &row, error) < 0)
        return -1;
    profile_add_amount(profile, row, 0, 0);
    return 0;
}

/* Whether the header's period turns every number into a whole count of samples. */
static bool has_period(const struct folded_lines *text)
{
    if (!text->header.period || text->header.scale > 1)
        return false;
    vector_each (line, &text->lines)
        if (line->fraction > 0 || line->whole % text->header.period)
            return false;
    return true;
}

static void set_unit(struct reader *reader, const struct folded_lines *text, enum weight_unit unit,
                     bool has_fractions)
{
    static const char *const events[] = {
        [UNIT_SAMPLES] = "samples", [UNIT_MICROSECONDS] = "time", [UNIT_NANOSECONDS] = "time",
        [UNIT_EVENTS] = "events",   [UNIT_BYTES] = "bytes",       [UNIT_UNKNOWN] = UNKNOWN_WEIGHT,
    };
    const struct folded_header *header = &text->header;
    struct profile *profile = reader->profile;
    profile->source = "folded";
    profile->weight_is_time = unit == UNIT_MICROSECONDS || unit == UNIT_NANOSECONDS;
    profile->weight_is_bytes = unit == UNIT_BYTES;
    profile->weight_is_millionths =
        has_fractions && !profile->weight_is_time && !profile->weight_is_bytes;
    profile->event = profile->weight_is_millionths ? UNKNOWN_WEIGHT
                     : *header->event && unit != UNIT_SAMPLES
                         ? stack_table_keep(profile->table, header->event)
                         : events[unit];
    profile->elapsed = unit == UNIT_MICROSECONDS && strcmp(profile->event, "cpu") != 0;
    profile->lost = header->lost;
    reader->scale = profile->weight_is_millionths ? MILLION
                    : unit == UNIT_MICROSECONDS   ? NS_PER_US
                                                  : 1;
    if (unit == UNIT_SAMPLES)
        profile->period = 1;
    else if (!profile->elapsed && has_period(text))
        profile->period = header->period * reader->scale;
    profile->uncounted = !profile->period;
    if (unit != UNIT_SAMPLES)
        reader->scale *= header->scale ?: 1;
}

/* difffolded.pl writes two numbers after each stack. */
static bool has_two_columns(const struct folded_lines *text)
{
    vector_each (line, &text->lines) {
        size_t at = line->length;
        while (at && line->stack[at - 1] >= '0' && line->stack[at - 1] <= '9')
            at--;
        if (!at || at == line->length || line->stack[at - 1] != ' ')
            return false;
    }
    return text->lines.count > 1;
}

static enum weight_unit choose_unit(const struct folded_lines *text, enum weight_unit asked,
                                    struct notes *notes)
{
    enum weight_unit stated = text->header.unit;
    if (!stated || stated == UNIT_UNKNOWN)
        return asked ?: stated ?: folded_guess_unit(text, notes);
    if (asked && asked != stated)
        notes_add(notes, "--unit does not apply to a folded file that states its own: %s.",
                  weight_unit_name(stated));
    return stated;
}

static void note_columns(const struct folded_lines *text, struct notes *notes)
{
    if (has_two_columns(text))
        notes_add(notes, "Every folded line ends in two numbers, as in a differential file. The "
                         "second was read, and the first is part of the function's name.");
}

static int read_lines(struct reader *reader, const struct folded_lines *text, enum weight_unit unit,
                      struct error *error)
{
    size_t fraction_at = 0;
    vector_each (line, &text->lines)
        if (line->fraction > 0 && !fraction_at)
            fraction_at = line->number;
    if (fraction_at && unit == UNIT_SAMPLES)
        return error_usage(error, "line %zu has a weight with decimals, so these are not samples",
                           fraction_at);
    set_unit(reader, text, unit, fraction_at != 0);
    reader->has_threads = begins_with_threads(text);
    vector_each (line, &text->lines)
        if (add_line(reader, line, error) < 0)
            return -1;
    profile_spread_unsampled(reader->profile,
                             text->header.bias * (double)reader->profile->total.weight);
    return 0;
}

struct profile *folded_read(const char *text, size_t size, enum weight_unit unit,
                            struct read_limits limits, struct stack_table *table,
                            struct notes *notes, struct error *error)
{
    if (size > limits.bytes) {
        error_set(error, EFBIG, "it exceeds the limit of %s", bytes_text(limits.bytes).text);
        return NULL;
    }
    struct reader reader = {.profile = profile_new(table),
                            .limits = limits,
                            .user_module = named_frames_module(table, MODULE_FILE),
                            .kernel_module = named_frames_module(table, MODULE_KERNEL)};
    struct folded_lines lines = {0};
    if (folded_lines_split(text, size, &lines, error) == 0 &&
        read_lines(&reader, &lines, choose_unit(&lines, unit, notes), error) == 0) {
        note_columns(&lines, notes);
        if (lines.header.bias > 0 && !reader.profile->uncounted)
            notes_add(notes,
                      "The samples missed part of the work, as in brief threads. A function may be "
                      "missing, and the intervals are %.0f points wider to allow for that.",
                      100 * lines.header.bias);
    } else {
        profile_free(reader.profile);
        reader.profile = NULL;
    }
    vector_free(&lines.lines);
    vector_free(&reader.frame_of_name);
    text_free(&reader.name);
    return reader.profile;
}
