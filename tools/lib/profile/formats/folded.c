#include "profile/formats/folded.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/formats/folded_header.h"

struct line {
    const char *stack;
    uint64_t count;
};

struct directory {
    const struct stack_table *table;
    VECTOR(char *) safe_names; /* by string_id, made when first needed */
    struct intern stacks;
    VECTOR(struct line) lines;
};

static const char *safe_name(struct directory *directory, string_id id)
{
    char **safe = vector_at(&directory->safe_names, id);
    if (!*safe) {
        const char *name = stack_table_string(directory->table, id);
        struct text text = {0};
        text_add_printable_string(&text, name);
        text_add(&text, *name ? "" : UNNAMED);
        for (char *separator = text.bytes; (separator = strchr(separator, ';'));)
            *separator = ':';
        *safe = text.bytes;
    }
    return *safe;
}

/* Rows that differ only in where they were inside their functions become one line. */
static void add_line(struct directory *directory, const char *stack, uint64_t count)
{
    uint32_t id = intern_add_string(&directory->stacks, stack);
    struct line *line = vector_at(&directory->lines, id);
    line->stack = intern_get(&directory->stacks, id);
    line->count += count;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct line *)a)->stack, ((const struct line *)b)->stack);
}

/* The weight that is written as 1, or 0 if samples are counted. */
static uint64_t unit_of(const struct profile *profile)
{
    if (profile->elapsed)
        return NS_PER_US;
    if (profile->weight_is_bytes || profile->uncounted)
        return 1;
    return profile->folded_unit ?: profile_has_unequal_samples(profile);
}

static enum weight_unit kind_of_numbers(const struct profile *profile, uint64_t unit)
{
    if (!unit || (!profile->uncounted && strcmp(profile->event, "samples") == 0))
        return UNIT_SAMPLES;
    if (profile->weight_is_time)
        return profile->elapsed ? UNIT_MICROSECONDS : UNIT_NANOSECONDS;
    if (profile->weight_is_bytes)
        return UNIT_BYTES;
    return strcmp(profile->event, UNKNOWN_WEIGHT) == 0 || profile->weight_is_millionths
               ? UNIT_UNKNOWN
               : UNIT_EVENTS;
}

/* Plain samples are what every reader assumes, so they get no header. */
static void write_header(const struct profile *profile, uint64_t unit, bool with_lost, FILE *stream)
{
    struct folded_header header = {.unit = kind_of_numbers(profile, unit),
                                   .scale = profile->elapsed ? 1 : unit,
                                   .lost = with_lost ? profile->lost : 0};
    if (!profile->uncounted && !profile->elapsed && profile_bias(profile) >= NOTABLE_BIAS)
        header.bias = profile_bias(profile);
    if (header.unit != UNIT_SAMPLES && header.unit != UNIT_UNKNOWN)
        snprintf(header.event, sizeof header.event, "%s", profile->event);
    if (profile->rows.count && (header.unit != UNIT_SAMPLES || header.bias > 0))
        folded_header_write(&header, stream);
}

/* Decimals already tell a reader all that is known: that these are not samples. */
static bool shows_decimals(const struct directory *directory, const struct profile *profile)
{
    vector_each (line, &directory->lines)
        if (profile->weight_is_millionths && line->count % MILLION)
            return true;
    return false;
}

static void print_millionths(const struct line *line, FILE *stream)
{
    char decimals[8];
    int end = snprintf(decimals, sizeof decimals, ".%06u", (unsigned)(line->count % MILLION));
    while (end && (decimals[end - 1] == '0' || decimals[end - 1] == '.'))
        end--;
    fprintf(stream, "%s %llu%.*s\n", line->stack, (unsigned long long)(line->count / MILLION), end,
            decimals);
}

/* Rounding the running sum keeps the total, and each thread's, to within one unit. */
static void print_lines(const struct directory *directory, uint64_t unit, FILE *stream)
{
    uint64_t carried = unit / 2;
    vector_each (line, &directory->lines) {
        carried += line->count;
        if (carried >= unit)
            fprintf(stream, "%s %llu\n", line->stack, (unsigned long long)(carried / unit));
        carried %= unit;
    }
}

static void write_lines(const struct profile *profile, bool with_header, FILE *stream)
{
    struct directory directory = {.table = profile->table};
    struct call_list stack = {0};
    struct text text = {0};
    uint64_t unit = unit_of(profile);
    vector_each (row, &profile->rows) {
        text_truncate(&text, 0);
        stack_table_calls(profile->table, row->stack, &stack);
        if (row->thread || !stack.calls.count)
            text_add(&text, safe_name(&directory, row->thread));
        vector_each (call, &stack.calls) {
            text_add(&text, text.length ? ";" : "");
            text_add(&text, safe_name(&directory, call->line.function));
        }
        add_line(&directory, text.bytes, unit ? row->amount.weight : row->amount.samples);
    }
    /* What a lost record weighed is not known, so only samples can show them. */
    bool lost_has_line = !unit || profile->folded_unit;
    if (with_header && !shows_decimals(&directory, profile))
        write_header(profile, unit, !lost_has_line, stream);
    if (profile->lost && lost_has_line)
        add_line(&directory, "[lost]", profile->lost * (unit ?: 1));
    vector_sort(&directory.lines, compare_lines);
    if (profile->weight_is_millionths)
        vector_each (line, &directory.lines)
            print_millionths(line, stream);
    else
        print_lines(&directory, unit ?: 1, stream);

    vector_each (name, &directory.safe_names)
        free(*name);
    vector_free(&directory.safe_names);
    vector_free(&directory.lines);
    intern_free(&directory.stacks);
    vector_free(&stack.calls);
    text_free(&text);
}

void folded_write(const struct profile *profile, FILE *stream)
{
    write_lines(profile, true, stream);
}

void folded_write_without_header(const struct profile *profile, FILE *stream)
{
    write_lines(profile, false, stream);
}
