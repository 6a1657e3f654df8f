/* A recursive-descent parser, though the grammar is too flat to recurse. */
#include "store/selector.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/io/file.h"

/* The longer spellings come first. */
static const struct {
    const char *spelling;
    enum comparison comparison;
} operators[] = {
    {"!=", IS_NOT}, {"=~", MATCHES}, {"!~", MATCHES_NOT}, {"<=", AT_MOST}, {">=", AT_LEAST},
    {"<", BELOW},   {">", ABOVE},    {"==", IS},          {"=", IS},
};

struct parser {
    const char *text, *at;
    bool in_braces;
    struct error *error;
};

static int refuse(const struct parser *parser, const char *problem)
{
    if (!*parser->at)
        return error_usage(parser->error, "%s at the end of '%.200s'", problem, parser->text);
    return error_usage(parser->error, "%s at '%.40s' in '%.200s'", problem, parser->at,
                       parser->text);
}

static void skip_spaces(struct parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
}

static bool take(struct parser *parser, const char *token)
{
    skip_spaces(parser);
    bool found = has_prefix(parser->at, token);
    parser->at += found ? strlen(token) : 0;
    return found;
}

/* A backslash is itself unless a quote or another follows, so a pattern's \. needs no doubling. */
static char *quoted_word(struct parser *parser)
{
    struct text word = {0};
    const char *at = parser->at, quote = *at++;
    text_add(&word, "");
    for (; *at && *at != quote; at++) {
        at += *at == '\\' && (at[1] == quote || at[1] == '\\');
        text_add_char(&word, *at);
    }
    if (!*at) {
        text_free(&word);
        refuse(parser, "a quote is not closed");
        return NULL;
    }
    parser->at = at + 1;
    return word.bytes;
}

static char *read_word(struct parser *parser, const char *enders)
{
    skip_spaces(parser);
    if (*parser->at == '"' || *parser->at == '\'')
        return quoted_word(parser);
    const char *start = parser->at;
    size_t length = strcspn(start, enders);
    parser->at += length;
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    return xstrndup(start, length);
}

bool selector_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "0123456789+-.eE")] && isfinite(*number);
}

static int prepare_value(struct condition *condition, struct error *error)
{
    if (condition->comparison == MATCHES || condition->comparison == MATCHES_NOT)
        return (condition->pattern = pattern_compile(condition->value, error)) ? 0 : -1;
    if (condition->comparison >= BELOW && !selector_number(condition->value, &condition->number))
        return error_usage(error, "%s is compared with '%s', which is no number such as 100 or 0.5",
                           condition->key, condition->value);
    return 0;
}

static int parse_condition(struct parser *parser, struct condition *condition)
{
    if (!(condition->key = read_word(parser, "=!<>,{}")))
        return -1;
    if (!*condition->key)
        return refuse(parser, "a label's name is missing");
    size_t which = 0;
    while (which < ARRAY_LENGTH(operators) && !take(parser, operators[which].spelling))
        which++;
    if (which == ARRAY_LENGTH(operators))
        return refuse(parser, "one of = != =~ !~ < <= > >= is missing (a value with a comma needs "
                              "quotes)");
    condition->comparison = operators[which].comparison;
    if (!(condition->value = read_word(parser, parser->in_braces ? ",}" : ",")))
        return -1;
    return prepare_value(condition, parser->error);
}

static int parse_metric(struct parser *parser, struct selector *selector)
{
    skip_spaces(parser);
    const char *name = parser->at;
    size_t length = strcspn(name, "=!<>,{}\"' \t\n");
    const char *after = name + length + strspn(name + length, " \t\n");
    if (*after && *after != '{')
        return 0;
    parser->at = after;
    parser->in_braces = take(parser, "{");
    if (!length)
        return 0;
    if (selector->metric &&
        (strncmp(selector->metric, name, length) != 0 || selector->metric[length]))
        return error_usage(parser->error, "two metrics are asked for: %s and %.*s",
                           selector->metric, (int)length, name);
    selector->metric = selector->metric ?: xstrndup(name, length);
    return 0;
}

int selector_parse(struct selector *selector, const char *text, struct error *error)
{
    struct parser parser = {text, text, .error = error};
    if (strlen(text) > SELECTOR_BYTES_MAX)
        return error_usage(error, "a selector may have at most %d bytes", SELECTOR_BYTES_MAX);
    if (parse_metric(&parser, selector) < 0)
        return -1;
    for (skip_spaces(&parser); *parser.at && *parser.at != '}'; skip_spaces(&parser)) {
        if (selector->conditions.count == SELECTOR_CONDITIONS_MAX)
            return error_usage(error, "a selector may have at most %d conditions",
                               SELECTOR_CONDITIONS_MAX);
        size_t next = selector->conditions.count;
        if (parse_condition(&parser, vector_at(&selector->conditions, next)) < 0)
            return -1;
        if (!take(&parser, ","))
            break;
    }
    if (parser.in_braces && !take(&parser, "}"))
        return refuse(&parser, "a comma or } is missing");
    skip_spaces(&parser);
    return *parser.at ? refuse(&parser, "a comma or the end is expected") : 0;
}

void selector_free(struct selector *selector)
{
    vector_each (condition, &selector->conditions) {
        free(condition->key);
        free(condition->value);
        pattern_free(condition->pattern);
    }
    vector_free(&selector->conditions);
    free(selector->metric);
    selector->metric = NULL;
}

static void write_quoted(const char *word, struct text *text)
{
    text_add_char(text, '"');
    for (; *word; word++) {
        if (*word == '"' || *word == '\\')
            text_add_char(text, '\\');
        text_add_char(text, *word);
    }
    text_add_char(text, '"');
}

void selector_write(const struct selector *selector, struct text *text)
{
    text_printf(text, "%s{", selector->metric ?: "");
    vector_each (condition, &selector->conditions) {
        text_add(text, condition == selector->conditions.items ? "" : ",");
        if (strpbrk(condition->key, "=!<>,{}\"' \t\n\r\v\f"))
            write_quoted(condition->key, text);
        else
            text_add(text, condition->key);
        size_t which = ARRAY_LENGTH(operators) - 1;
        while (which && operators[which].comparison != condition->comparison)
            which--;
        text_add(text, operators[which].spelling);
        if (condition->comparison >= BELOW)
            text_add(text, condition->value);
        else
            write_quoted(condition->value, text);
    }
    text_add_char(text, '}');
}

bool condition_holds(const struct condition *condition, const char *value)
{
    value = value ?: "";
    enum comparison comparison = condition->comparison;
    if (comparison == IS || comparison == IS_NOT)
        return (strcmp(value, condition->value) == 0) == (comparison == IS);
    if (comparison == MATCHES || comparison == MATCHES_NOT)
        return pattern_matches(condition->pattern, value) == (comparison == MATCHES);
    double number;
    if (!selector_number(value, &number))
        return false;
    if (number == condition->number)
        return comparison == AT_MOST || comparison == AT_LEAST;
    return (number < condition->number) == (comparison == BELOW || comparison == AT_MOST);
}
