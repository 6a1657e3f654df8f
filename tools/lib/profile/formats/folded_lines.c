#include "profile/formats/folded_lines.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

enum {
    NUMBER_LENGTH_MAX = 63,
    QUOTED_MAX = 60
};

#define DIGITS "0123456789"

/* 1,234,567 has groups and 12,5 has a decimal comma. 1,234 could be either. */
static const char *settle_commas(char *number)
{
    char *comma = strchr(number, ',');
    if (!comma)
        return NULL;
    if (comma == strrchr(number, ',') && !strchr(number, '.')) {
        if (strlen(comma + 1) == 3 && *number != '0' && comma - number <= 3)
            return "ends in a number whose comma may mark decimals or thousands; write it without";
        *comma = '.';
        return NULL;
    }
    for (; (comma = strchr(number, ',')); memmove(comma, comma + 1, strlen(comma)))
        if (strspn(comma + 1, DIGITS) != 3 || memchr(number, '.', (size_t)(comma - number)))
            return "ends in a number with misplaced commas";
    return NULL;
}

/* This and the next return what is wrong, or NULL. */
static const char *read_number(char *number, struct folded_line *line)
{
    static const char *const not_folded =
        "does not end in a number. Folded stacks read 'main;parse;read 12'; "
        "scripts/foldstacks.py makes them from the text of perf and other profilers";
    if (number[strspn(number, DIGITS ".,eE+-")] || !strpbrk(number, DIGITS))
        return not_folded;
    const char *fault = settle_commas(number);
    if (fault)
        return fault;
    char *end;
    double value = strtod(number, &end);
    if (*end)
        return not_folded;
    if (value < 0)
        return "has a negative weight. To compare profiles, give both to `cst diff`";
    if (value >= 0x1p63)
        return "has too large a weight";
    bool plain = !number[strspn(number, DIGITS)]; /* then exact beyond a double's 53 bits */
    line->whole = plain ? strtoull(number, NULL, 10) : (uint64_t)value;
    line->fraction = plain ? 0 : value - floor(value);
    return NULL;
}

static const char *read_line(const char *start, const char *end, struct folded_line *line)
{
    const char *digits = end;
    while (digits > start && !isblank((unsigned char)digits[-1]))
        digits--;
    char number[NUMBER_LENGTH_MAX + 1] = "";
    if (end - digits <= NUMBER_LENGTH_MAX)
        memcpy(number, digits, (size_t)(end - digits));
    if (memchr(start, '\0', (size_t)(end - start)))
        return "is not text";
    while (digits > start && isblank((unsigned char)digits[-1]))
        digits--;
    line->stack = start;
    line->length = (size_t)(digits - start);
    return read_number(number, line);
}

static int refuse(size_t number, const char *start, const char *end, const char *fault,
                  struct error *error)
{
    struct text quoted = {0};
    bool is_long = end - start > QUOTED_MAX;
    text_add(&quoted, is_long ? "..." : "");
    text_add_printable(&quoted, is_long ? end - QUOTED_MAX : start,
                       is_long ? QUOTED_MAX : (size_t)(end - start));
    error_set(error, 0, "line %zu ('%s') %s", number, text_string(&quoted), fault);
    text_free(&quoted);
    return -1;
}

int folded_lines_split(const char *text, size_t size, struct folded_lines *result,
                       struct error *error)
{
    const char *limit = text + size;
    char line_end = memchr(text, '\n', size) ? '\n' : '\r';
    for (size_t number = 1; text < limit; number++) {
        const char *start = text, *end = memchr(text, line_end, (size_t)(limit - text)) ?: limit;
        text = end + (end < limit);
        while (end > start && (isspace((unsigned char)end[-1]) || end[-1] == '\x1a'))
            end--;
        if (start == end)
            continue;
        struct folded_line line = {.number = number};
        const char *fault = read_line(start, end, &line);
        /* A thread's name may begin with # as well. */
        bool is_comment = *start == '#' && (fault || !memchr(line.stack, ';', line.length));
        if (is_comment)
            fault = folded_header_read(&result->header, start, (size_t)(end - start));
        if (fault)
            return refuse(number, start, end, fault, error);
        if (!is_comment)
            vector_push(&result->lines, line);
    }
    return 0;
}
