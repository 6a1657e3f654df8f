#include "query/request_files/number_forms.h"

#include <string.h>

#include "base/io/text_file.h"

struct scan {
    const char *at, *end;
    char *out;
};

static bool next_is(const struct scan *scan, const char *choices)
{
    return scan->at < scan->end && *scan->at && strchr(choices, *scan->at);
}

static size_t prefix_length(const struct scan *scan, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(scan->end - scan->at) >= length && !memcmp(scan->at, prefix, length) ? length
                                                                                         : 0;
}

static size_t copy_digits(struct scan *scan)
{
    const char *start = scan->at;
    while (scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9')
        *scan->out++ = *scan->at++;
    return (size_t)(scan->at - start);
}

/* Accountants write (5) or 5- for -5, and typesetters have a minus of their own. */
static void copy_sign(struct scan *scan)
{
    size_t before = prefix_length(scan, "-") + prefix_length(scan, "\u2212");
    bool brackets = *scan->at == '(' && scan->end[-1] == ')';
    bool after = !before && scan->end[-1] == '-';
    if (before || brackets || after)
        *scan->out++ = '-';
    scan->at += before + (brackets || *scan->at == '+');
    scan->end -= brackets || after;
}

static size_t thousands_mark_length(const struct scan *scan, char decimal_mark)
{
    if (scan->at >= scan->end || *scan->at == decimal_mark)
        return 0;
    if (next_is(scan, ".,'"))
        return 1;
    return space_length(scan->at, scan->end) + prefix_length(scan, "\u2019");
}

/* Groups have three digits, but in India all before the last have two. */
static bool copy_whole_part(struct scan *scan, char decimal_mark)
{
    const char *start = scan->at;
    size_t first = copy_digits(scan), last = 3, groups = 1;
    char mark = 0;
    for (size_t length; (length = thousands_mark_length(scan, decimal_mark)); groups++) {
        if (!first || first > 3 || *start == '0' || (mark && mark != *scan->at) ||
            (last != 3 && !(last == 2 && mark == ',')))
            return false;
        mark = *scan->at;
        scan->at += length;
        last = copy_digits(scan);
    }
    bool is_address = mark == '.' && groups == 4 && scan->at == scan->end;
    for (const char *group = scan->out - 3; is_address && groups-- > 1; group -= 3)
        is_address = memcmp(group, "255", 3) <= 0; /* 192.168.100.200 */
    return last == 3 && !is_address;
}

bool number_read(const char *text, size_t length, char decimal_mark, struct plain_number *number)
{
    if (!length || length >= sizeof number->text)
        return false;
    struct scan scan = {text, text + length, number->text};
    copy_sign(&scan);
    const char *digits = scan.out;
    if (!copy_whole_part(&scan, decimal_mark))
        return false;
    bool has_digits = scan.out > digits;
    if (scan.at < scan.end && *scan.at == decimal_mark) {
        scan.at++;
        *scan.out++ = '.';
        has_digits = copy_digits(&scan) > 0;
    }
    if (has_digits && next_is(&scan, "eE")) {
        *scan.out++ = *scan.at++;
        if (next_is(&scan, "+-"))
            *scan.out++ = *scan.at++;
        has_digits = copy_digits(&scan) > 0;
    }
    *scan.out = 0;
    return has_digits && scan.at == scan.end;
}
