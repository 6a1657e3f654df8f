/* Where each field of a tracepoint lies, and how to show it. Part of trace_fields. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "core/tracepoints/fields.h"

enum field_place {
    PLACE_FIXED,
    PLACE_DYNAMIC,  /* __data_loc: 16 bits of length above 16 bits of offset into the payload */
    PLACE_RELATIVE, /* __rel_loc: the same, with the offset counted from the end of the field */
    PLACE_REST,     /* an array of no stated size: all that is left of the payload */
};

enum field_style {
    STYLE_DECIMAL,
    STYLE_HEX,
    STYLE_OCTAL,
    STYLE_RESULT, /* of a system call */
    STYLE_POINTER,
    STYLE_STRING,
};

struct field_plan {
    const char *name;
    uint32_t offset, size;
    uint32_t element_size; /* 1, 2, 4 or 8 */
    uint32_t value_bits;   /* how many of an element's low bits hold its value */
    enum field_place place;
    enum field_style style;
    bool is_signed, is_array;
    bool is_argument; /* of a system call */
    bool points_to_string;
    bool json_only; /* it repeats what the event's name says */
};

struct trace_fields {
    VECTOR(struct field_plan) plan;
    struct tep_event *print_format; /* for text; NULL if name=value pairs serve as well */
};

/* NULL if there is no such field. */
const struct field_plan *trace_plan_find(const struct trace_fields *fields, const char *name);
