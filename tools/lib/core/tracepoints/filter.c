/* Applies a filter, or spells it for the kernel to apply. */
#include "core/tracepoints/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "core/tracepoints/plan.h"

enum {
    KERNEL_STRING_MAX = 255
};

static bool string_matches(const struct filter_node *node, struct field_value value)
{
    if (node->operation != FILTER_GLOB) {
        bool equal = strlen(node->word) == value.length &&
                     memcmp(node->word, value.string, value.length) == 0;
        return equal == (node->operation == FILTER_EQUAL);
    }
    bool negated = node->word[0] == '!'; /* as in the kernel */
    char *string = xstrndup(value.string, value.length);
    bool matches = fnmatch(node->word + negated, string, 0) == 0;
    free(string);
    return matches != negated;
}

static bool number_matches(const struct filter_node *node, struct field_value value)
{
    bool is_negative = value.is_signed && (int64_t)value.number < 0;
    int order = COMPARE(node->is_negative, is_negative) ?: COMPARE(value.number, node->number);
    switch (node->operation) {
    case FILTER_EQUAL:
        return order == 0;
    case FILTER_UNEQUAL:
        return order != 0;
    case FILTER_AT_MOST:
        return order <= 0;
    case FILTER_AT_LEAST:
        return order >= 0;
    case FILTER_BELOW:
        return order < 0;
    case FILTER_ABOVE:
        return order > 0;
    default:
        return (value.number & node->number) != 0;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
static bool node_matches(const struct filter_node *nodes, size_t place, filter_lookup *lookup,
                         const void *context)
{
    const struct filter_node *node = &nodes[place];
    if (node->field) {
        struct field_value value = lookup(node->field, context);
        if (value.type == VALUE_STRING)
            return string_matches(node, value);
        return value.type == VALUE_NUMBER && node->is_number && number_matches(node, value);
    }
    bool left = node_matches(nodes, node->left, lookup, context);
    if (node->operation == FILTER_NOT)
        return !left;
    if (left == (node->operation == FILTER_OR))
        return left;
    return node_matches(nodes, node->right, lookup, context);
}

bool filter_matches(const struct filter *filter, filter_lookup *lookup, const void *context)
{
    return !filter->nodes.count ||
           node_matches(filter->nodes.items, filter->nodes.count - 1, lookup, context);
}

static bool comparison_suits_kernel(const struct filter_node *node, const struct field_plan *field)
{
    if (strlen(node->word) > KERNEL_STRING_MAX)
        return false;
    if (!field)
        return strcmp(node->field, "comm") == 0 || strcmp(node->field, "common_pid") == 0;
    if (field->style == STYLE_STRING || !node->is_number)
        return true;
    /* To the kernel a system call's arguments are unsigned longs, whatever their type. */
    bool is_ordering = node->operation >= FILTER_AT_MOST && node->operation <= FILTER_ABOVE;
    if (field->is_signed && field->is_argument)
        return !node->is_negative && !is_ordering;
    /* It cuts a constant down to the field's size. */
    uint64_t magnitude = node->is_negative ? ~node->number : node->number;
    unsigned bits = field->value_bits - field->is_signed;
    return (field->is_signed || !node->is_negative) && (bits == 64 || magnitude >> bits == 0);
}

bool filter_suits_kernel(const struct filter *filter, const struct trace_fields *fields)
{
    vector_each (node, &filter->nodes)
        if (node->field && !comparison_suits_kernel(node, trace_plan_find(fields, node->field)))
            return false;
    return true;
}

static void spell_value(struct text *out, const struct filter_node *node, bool is_string)
{
    const char *quote = strchr(node->word, '"') ? "'" : "\"";
    if (is_string)
        text_printf(out, "%s%s%s", quote, node->word, quote);
    else if (node->is_negative)
        text_add_signed(out, (int64_t)node->number);
    else
        text_add_unsigned(out, node->number);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
static void spell(struct text *out, const struct filter_node *nodes, size_t place,
                  const struct trace_fields *fields)
{
    static const char *const spellings[] = {"==", "!=", "<=", ">=", "<", ">", "&", "~", "&&", "||"};
    const struct filter_node *node = &nodes[place];
    if (node->field) {
        const struct field_plan *field = trace_plan_find(fields, node->field);
        bool is_string = !node->is_number ||
                         (field ? field->style == STYLE_STRING : !strcmp(node->field, "comm"));
        text_printf(out, "%s%s %s ", field ? field->name : node->field,
                    is_string && field && field->is_argument && field->style == STYLE_POINTER
                        ? ".ustring"
                        : "",
                    spellings[node->operation]);
        spell_value(out, node, is_string);
        return;
    }
    text_add(out, node->operation == FILTER_NOT ? "!(" : "(");
    spell(out, nodes, node->left, fields);
    if (node->operation != FILTER_NOT) {
        text_printf(out, " %s ", spellings[node->operation]);
        spell(out, nodes, node->right, fields);
    }
    text_add_char(out, ')');
}

char *filter_for_kernel(const struct filter *filter, const struct trace_fields *fields)
{
    struct text out = {0};
    spell(&out, filter->nodes.items, filter->nodes.count - 1, fields);
    return out.bytes;
}
