/* Decodes a tracepoint's payload into text or JSON.
 *
 * Its format is turned into a plan once, so that an event costs a few loads. Nothing outside the
 * payload is read: a field that does not fit is null in JSON and "?" in text.
 */
#pragma once

#include "base/text.h"
#include "core/tracepoint.h"

struct trace_fields *trace_fields_new(const struct tracepoint *tracepoint);
void trace_fields_free(struct trace_fields *fields);

/* Appends one line's worth of printable text, worded as the kernel would. */
void trace_fields_text(const struct trace_fields *fields, const void *payload, size_t size,
                       struct text *out);
/* Appends a JSON object. Pointers are strings in hexadecimal; other numbers are numbers. */
void trace_fields_json(const struct trace_fields *fields, const void *payload, size_t size,
                       struct text *out);
