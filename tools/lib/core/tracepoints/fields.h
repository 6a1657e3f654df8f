/* Decodes a tracepoint's payload into text or JSON.
 *
 * Its format is turned into a plan once, so that an event costs a few loads. Nothing outside the
 * payload is read: a field that does not fit is null in JSON and "?" in text.
 */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/tracepoints/tracepoint.h"

struct trace_fields *trace_fields_new(const struct tracepoint *tracepoint);
/* From sys_enter_NAME: the names and types of that call's arguments, which lie at the same offsets
 * in the payload of raw_syscalls:sys_enter. */
struct trace_fields *trace_fields_for_raw_call(const struct tracepoint *tracepoint);
void trace_fields_free(struct trace_fields *fields);

/* Appends one line's worth of printable text, worded as the kernel would. */
void trace_fields_text(const struct trace_fields *fields, const void *payload, size_t size,
                       struct text *out);
/* Appends a JSON object. Pointers are strings in hexadecimal; other numbers are numbers. */
void trace_fields_json(const struct trace_fields *fields, const void *payload, size_t size,
                       struct text *out);

enum value_type {
    VALUE_NONE,
    VALUE_NUMBER,
    VALUE_STRING,
    VALUE_STRING_ADDRESS, /* only of a field_name: a number, which the kernel can follow */
};

struct field_value {
    enum value_type type;
    bool is_signed;
    uint64_t number;
    const char *string; /* need not end in a NUL */
    size_t length;
};

struct field_name {
    const char *name;
    enum value_type type;
};

struct field_names {
    VECTOR(struct field_name) all;
};

/* `fields` may be NULL. An array of numbers has no value. */
struct field_value trace_fields_get(const struct trace_fields *fields, const void *payload,
                                    size_t size, const char *name);
/* Adds those that have one. The names live as long as the tracepoint. */
void trace_fields_names(const struct trace_fields *fields, struct field_names *names);
