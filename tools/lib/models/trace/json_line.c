#include "models/trace/json_line.h"

#include <string.h>

#include "models/trace/timeline_format.h"

void json_line_string(struct text *line, const char *before, const char *string)
{
    text_add(line, before);
    if (string)
        text_add_json(line, string, strlen(string));
    else
        text_add(line, "null");
}

void json_line_number(struct text *line, const char *before, uint64_t value, bool known)
{
    text_add(line, before);
    if (known)
        text_add_unsigned(line, value);
    else
        text_add(line, "null");
}

void json_line_boolean(struct text *line, const char *before, bool value)
{
    text_add(line, before);
    text_add(line, value ? "true" : "false");
}

void json_line_request(struct text *line, const char *before, const struct span_context *context)
{
    text_add(line, before);
    if (!context->in_request) {
        text_add(line, "null");
        return;
    }
    text_add_char(line, '"');
    timeline_format_request(line, context->request);
    text_add_char(line, '"');
}
