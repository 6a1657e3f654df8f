/* What an event carries: a tracepoint's fields, or a probe's registers. */
#pragma once

#include "core/events/event.h"
#include "core/record.h"
#include "core/tracepoints/fields.h"

/* All zeroes stands for an event that was not seen. */
struct payload {
    const struct trace_fields *fields; /* decodes `bytes`; NULL unless it is a tracepoint */
    const void *bytes;
    uint32_t size;
    const struct record *probe_hit; /* or NULL */
};

struct payload payload_of(const struct record *record, const struct trace_fields *fields);
bool payload_is_known(struct payload payload);
void payload_text(struct payload payload, struct text *out);
/* An object, or null. */
void payload_json(struct payload payload, struct text *out);
struct field_value payload_field(struct payload payload, const char *name);
/* Adds the names that payload_field knows for this event. */
void payload_field_names(const struct event *event, struct field_names *names);
