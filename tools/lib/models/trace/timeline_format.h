/* A timeline's entry as one line of text or of JSON. Both run once per event, so they format by
 * hand. Each appends to `line`, and ends it with a newline. */
#pragma once

#include "base/text.h"
#include "models/trace/timeline.h"

/* The names of the columns of timeline_format_text. */
void timeline_format_heading(struct text *line);
/* Shows time as seconds since `origin_ns`. */
void timeline_format_text(struct text *line, const struct timeline_entry *entry,
                          uint64_t origin_ns);
void timeline_format_json(struct text *line, const struct timeline_entry *entry);
/* Just the object of its fields, with no newline. A stall's also holds what its line has beside
 * them: `idle`, `waker` and so on. */
void timeline_format_fields(struct text *line, const struct timeline_entry *entry);

/* " in span pool_acquire in request 17", or as much of that as applies. */
void timeline_format_context(struct text *line, const struct span_context *context, bool with_span);
/* Decimal if it fits in 64 bits, else 32 hexadecimal digits as in a trace id. */
void timeline_format_request(struct text *line, struct request_id id);
