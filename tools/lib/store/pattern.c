#include "store/pattern.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    GROUP_DEPTH_MAX = 16
};

struct pattern {
    regex_t compiled;
};

/* A pattern as it is being read. */
struct reading {
    struct text posix;
    size_t size, group_start[GROUP_DEPTH_MAX], depth;
    size_t last_size; /* of what a repeat would apply to */
    bool last_repeats;
};

/* Past the ] of a set such as [^]a[:digit:]], or at the end if there is none. */
static const char *end_of_set(const char *at)
{
    at += 1 + (at[1] == '^');
    for (at += *at == ']'; *at && *at != ']'; at++)
        if (at[0] == '[' && at[1] == ':' && strstr(at, ":]"))
            at = strstr(at, ":]") + 1;
    return at + (*at != 0);
}

/* Returns what follows the repeat, or NULL if it is refused. */
static const char *read_repeat(struct reading *reading, const char *at)
{
    size_t times = *at == '+' ? 2 : 1; /* the library writes a+ as aa* */
    const char *end = at + 1;
    if (*at == '{') {
        char *rest;
        times = strtoul(at + 1, &rest, 10);
        if (*rest == ',')
            times = isdigit((unsigned char)rest[1]) ? strtoul(rest + 1, &rest, 10) : times + 1;
        end = rest + strspn(rest, ",");
        end += *end == '}';
    }
    if (times > PATTERN_SIZE_MAX || reading->last_repeats)
        return NULL;
    reading->size += reading->last_size * (times ? times - 1 : 0);
    reading->last_repeats = true;
    return end;
}

static const char *read_piece(struct reading *reading, const char *at)
{
    if (strchr("*+?{", *at))
        return read_repeat(reading, at);
    reading->last_size = 1;
    reading->last_repeats = false;
    reading->size++;
    if (*at == '(') {
        if (reading->depth == GROUP_DEPTH_MAX)
            return NULL;
        reading->group_start[reading->depth++] = reading->size;
    } else if (*at == ')') {
        if (!reading->depth)
            return NULL;
        reading->last_size = reading->size - reading->group_start[--reading->depth];
    } else if (*at == '\\') {
        return at[1] && !isdigit((unsigned char)at[1]) ? at + 2 : NULL;
    }
    return *at == '[' ? end_of_set(at) : at + 1;
}

/* The pattern for regcomp, or NULL if it is refused. */
static char *translate(const char *text)
{
    struct reading reading = {0};
    text_add(&reading.posix, "^(");
    for (const char *at = text, *next; *at; at = next) {
        next = read_piece(&reading, at);
        if (!next || reading.size > PATTERN_SIZE_MAX) {
            text_free(&reading.posix);
            return NULL;
        }
        if (at[0] == '\\' && at[1] == 'd')
            text_add(&reading.posix, "[0-9]");
        else
            text_add_bytes(&reading.posix, at, (size_t)(next - at));
    }
    text_add(&reading.posix, ")$");
    return reading.posix.bytes;
}

struct pattern *pattern_compile(const char *text, struct error *error)
{
    char *posix = translate(text), cause[128] = "it has a back-reference, a stray ) or \\, a "
                                                "repeat of a repeat, or is too large";
    struct pattern *pattern = xmalloc(sizeof *pattern);
    int failure = posix ? regcomp(&pattern->compiled, posix, REG_EXTENDED | REG_NOSUB) : -1;
    free(posix);
    if (!failure)
        return pattern;
    if (failure > 0)
        regerror(failure, &pattern->compiled, cause, sizeof cause);
    free(pattern);
    error_usage(error, "cannot use the pattern '%.200s': %s", text, cause);
    return NULL;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern)
        regfree(&pattern->compiled);
    free(pattern);
}

bool pattern_matches(const struct pattern *pattern, const char *value)
{
    return regexec(&pattern->compiled, value, 0, NULL, 0) == 0;
}
