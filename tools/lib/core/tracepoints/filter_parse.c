/* Reads a filter by recursive descent. As in C, ! binds tighter than &&, and && than ||. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "core/tracepoints/filter.h"

enum {
    NODES_MAX = 1024 /* bounds the recursion, here and wherever a filter is walked */
};

struct parser {
    struct filter *filter;
    const char *source, *next;
    size_t depth;
    struct error *error;
};

static int parse_either(struct parser *parser);

static int expected(struct parser *parser, const char *what)
{
    int column = (int)(parser->next - parser->source);
    return error_usage(parser->error, "the filter needs %s at position %d:\n  %s\n  %*s^", what,
                       column + 1, parser->source, column, "");
}

static void skip_spaces(struct parser *parser)
{
    while (isspace((unsigned char)*parser->next))
        parser->next++;
}

static bool take(struct parser *parser, const char *token)
{
    skip_spaces(parser);
    if (!has_prefix(parser->next, token))
        return false;
    parser->next += strlen(token);
    return true;
}

static size_t last_node(const struct parser *parser)
{
    return parser->filter->nodes.count - 1;
}

static void read_number(struct filter_node *node)
{
    const char *digits = node->word + (node->word[0] == '-');
    if (!isdigit((unsigned char)*digits))
        return;
    char *end;
    errno = 0;
    node->number = strtoull(node->word, &end, 0);
    node->is_number = !*end && !errno;
    node->is_negative = digits != node->word && node->number;
    struct error no_duration;
    if (!node->is_number && isalpha((unsigned char)digits[strlen(digits) - 1]))
        node->is_number = duration_parse(node->word, 1, &node->number, &no_duration) == 0;
}

static int parse_value(struct parser *parser, struct filter_node *node)
{
    skip_spaces(parser);
    const char *start = parser->next;
    if (*start == '"' || *start == '\'') {
        parser->next = strchrnul(start + 1, *start);
        if (!*parser->next)
            return expected(parser, "a closing quote");
        node->word = xstrndup(start + 1, (size_t)(parser->next++ - start - 1));
        return 0;
    }
    parser->next += strcspn(start, " \t\n()&|=<>!~\"'");
    if (parser->next == start)
        return expected(parser, "a value");
    node->word = xstrndup(start, (size_t)(parser->next - start));
    read_number(node);
    return 0;
}

static int parse_comparison(struct parser *parser)
{
    static const char *const spellings[] = {"==", "!=", "<=", ">=", "<", ">", "&", "~"};
    const char *start = parser->next;
    if (!isalpha((unsigned char)*start) && *start != '_')
        return expected(parser, "the name of a field");
    while (isalnum((unsigned char)*parser->next) || *parser->next == '_')
        parser->next++;
    vector_push(&parser->filter->nodes,
                (struct filter_node){.field = xstrndup(start, (size_t)(parser->next - start))});
    struct filter_node *node = &parser->filter->nodes.items[last_node(parser)];
    take(parser, ".ustring"); /* the kernel's word for a string in user memory; cst adds it */
    skip_spaces(parser);
    for (size_t i = 0; i < ARRAY_LENGTH(spellings) && !has_prefix(parser->next, "&&"); i++)
        if (take(parser, spellings[i])) {
            node->operation = (enum filter_operator)i;
            return parse_value(parser, node);
        }
    return expected(parser, "one of == != < > <= >= & ~");
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by NODES_MAX */
static int parse_operand(struct parser *parser)
{
    if (++parser->depth > NODES_MAX || parser->filter->nodes.count > NODES_MAX)
        return error_usage(parser->error, "the filter is too long.");
    if (take(parser, "!")) {
        if (parse_operand(parser) < 0)
            return -1;
        struct filter_node node = {.operation = FILTER_NOT, .left = last_node(parser)};
        vector_push(&parser->filter->nodes, node);
    } else if (take(parser, "(")) {
        if (parse_either(parser) < 0)
            return -1;
        if (!take(parser, ")"))
            return expected(parser, "a closing bracket");
    } else if (parse_comparison(parser) < 0) {
        return -1;
    }
    parser->depth--;
    return 0;
}

static int parse_chain(struct parser *parser, const char *token, enum filter_operator operation,
                       int (*parse_part)(struct parser *))
{
    if (parse_part(parser) < 0)
        return -1;
    while (take(parser, token)) {
        struct filter_node node = {.operation = operation, .left = last_node(parser)};
        if (parse_part(parser) < 0)
            return -1;
        node.right = last_node(parser);
        vector_push(&parser->filter->nodes, node);
    }
    return 0;
}

static int parse_both(struct parser *parser)
{
    return parse_chain(parser, "&&", FILTER_AND, parse_operand);
}

static int parse_either(struct parser *parser)
{
    return parse_chain(parser, "||", FILTER_OR, parse_both);
}

int filter_parse(struct filter *filter, const char *source, struct error *error)
{
    *filter = (struct filter){0};
    struct parser parser = {.filter = filter, .source = source, .next = source, .error = error};
    int result = parse_either(&parser);
    if (result == 0 && *parser.next)
        result = expected(&parser, "&& or ||");
    if (result < 0)
        filter_free(filter);
    return result;
}

void filter_free(struct filter *filter)
{
    vector_each (node, &filter->nodes) {
        free(node->field);
        free(node->word);
    }
    vector_free(&filter->nodes);
}
