/* Members of a line of JSON that is formatted by hand, since there is one for each event.
 * Each function appends `before`, which holds the punctuation and the key, and then a value. */
#pragma once

#include "base/text.h"
#include "models/trace/spans.h"

/* NULL gives null. */
void json_line_string(struct text *line, const char *before, const char *string);
void json_line_number(struct text *line, const char *before, uint64_t value, bool known);
void json_line_boolean(struct text *line, const char *before, bool value);
/* As a string, since many readers of JSON round numbers above 2^53. */
void json_line_request(struct text *line, const char *before, const struct span_context *context);
