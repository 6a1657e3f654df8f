/* Reads the fields of a payload by the plan that tracepoints/plan.c made. */
#include "core/tracepoints/fields.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "core/tracepoints/plan.h"
#include "core/tracepoints/print.h"

struct bytes {
    const char *start; /* NULL if the field does not lie within the payload */
    size_t size;
};

static struct bytes locate(const struct field_plan *field, const char *payload, size_t size)
{
    size_t offset = field->offset, length = field->size;
    if (offset + length > size)
        return (struct bytes){0};
    if (field->place == PLACE_REST) {
        length = size - offset;
    } else if (field->place != PLACE_FIXED) {
        uint32_t location;
        memcpy(&location, payload + offset, sizeof location);
        offset = (location & 0xffff) + (field->place == PLACE_RELATIVE ? offset + length : 0);
        length = location >> 16;
    }
    return offset + length > size ? (struct bytes){0} : (struct bytes){payload + offset, length};
}

static uint64_t read_unsigned(const char *start, size_t size)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } value;
    memcpy(&value, start, size); /* a payload is aligned to 4 bytes only */
    return size == 1 ? value.u8 : size == 2 ? value.u16 : size == 4 ? value.u32 : value.u64;
}

static void add_in_base(struct text *out, const char *prefix, uint64_t value, unsigned digit_bits)
{
    char digits[22];
    size_t first = sizeof digits;
    do {
        digits[--first] = "0123456789abcdef"[value & ((1u << digit_bits) - 1)];
        value >>= digit_bits;
    } while (value);
    text_add(out, prefix);
    text_add_bytes(out, digits + first, sizeof digits - first);
}

/* A system call fails by returning minus errno. */
static void add_errno_name(struct text *out, int64_t result)
{
    const char *name = result < 0 && result > -4096 ? strerrorname_np((int)-result) : NULL;
    if (name) {
        text_add(out, " (");
        text_add(out, name);
        text_add_char(out, ')');
    }
}

static void add_number(struct text *out, const struct field_plan *field, const char *start,
                       bool json)
{
    unsigned unused_bits = 64 - field->value_bits;
    uint64_t raised = read_unsigned(start, field->element_size) << unused_bits;
    uint64_t value = raised >> unused_bits;
    /* A result this large is the address that mmap or brk returned. */
    bool hex = field->style == STYLE_POINTER || field->style == STYLE_HEX ||
               (field->style == STYLE_RESULT && (int64_t)value >= INT64_C(1) << 40);
    if (field->style == STYLE_POINTER && json) {
        add_in_base(out, "\"0x", value, 4);
        text_add_char(out, '"');
    } else if (!json && hex) {
        add_in_base(out, "0x", value, 4);
    } else if (!json && field->style == STYLE_OCTAL) {
        add_in_base(out, value ? "0" : "", value, 3);
    } else if (field->is_signed) {
        text_add_signed(out, (int64_t)raised >> unused_bits);
        if (!json && field->style == STYLE_RESULT)
            add_errno_name(out, (int64_t)value);
    } else {
        text_add_unsigned(out, value);
    }
}

static void add_value(struct text *out, const struct field_plan *field, struct bytes bytes,
                      bool json)
{
    if (!bytes.start) {
        text_add(out, json ? "null" : "?");
    } else if (field->style == STYLE_STRING) {
        (json ? text_add_json : text_add_printable)(out, bytes.start,
                                                    strnlen(bytes.start, bytes.size));
    } else if (field->is_array) {
        text_add_char(out, '[');
        for (size_t at = 0; at + field->element_size <= bytes.size; at += field->element_size) {
            if (at > 0)
                text_add_char(out, ',');
            add_number(out, field, bytes.start + at, json);
        }
        text_add_char(out, ']');
    } else {
        add_number(out, field, bytes.start, json);
    }
}

#ifdef HAVE_LIBTRACEFS
/* Whether libtraceevent, which checks no bounds, can be given this payload. */
static bool is_intact(const struct trace_fields *fields, const char *payload, size_t size)
{
    vector_each (field, &fields->plan) {
        struct bytes bytes = locate(field, payload, size);
        bool open_ended = field->style == STYLE_STRING && field->place != PLACE_FIXED;
        if (!bytes.start || (open_ended && !memchr(bytes.start, '\0', bytes.size)))
            return false;
    }
    return fields->plan.count > 0;
}
#endif

void trace_fields_text(const struct trace_fields *fields, const void *payload, size_t size,
                       struct text *out)
{
#ifdef HAVE_LIBTRACEFS
    if (fields->print_format && is_intact(fields, payload, size)) {
        trace_print(fields->print_format, payload, size, out);
        return;
    }
#endif
    size_t start = out->length;
    vector_each (field, &fields->plan) {
        if (field->json_only)
            continue;
        if (out->length > start)
            text_add_char(out, ' ');
        text_add(out, field->name);
        text_add_char(out, '=');
        add_value(out, field, locate(field, payload, size), false);
    }
}

void trace_fields_json(const struct trace_fields *fields, const void *payload, size_t size,
                       struct text *out)
{
    text_add_char(out, '{');
    vector_each (field, &fields->plan) {
        text_add(out, field == fields->plan.items ? "\"" : ",\"");
        text_add(out, field->name); /* a C identifier */
        text_add(out, "\":");
        add_value(out, field, locate(field, payload, size), true);
    }
    text_add_char(out, '}');
}

struct field_value trace_fields_get(const struct trace_fields *fields, const void *payload,
                                    size_t size, const char *name)
{
    const struct field_plan *field = fields ? trace_plan_find(fields, name) : NULL;
    struct bytes bytes = field ? locate(field, payload, size) : (struct bytes){0};
    if (!bytes.start || (field->is_array && field->style != STYLE_STRING))
        return (struct field_value){0};
    if (field->style == STYLE_STRING)
        return (struct field_value){.type = VALUE_STRING,
                                    .string = bytes.start,
                                    .length = strnlen(bytes.start, bytes.size)};
    unsigned unused_bits = 64 - field->value_bits;
    uint64_t raised = read_unsigned(bytes.start, field->element_size) << unused_bits;
    return (struct field_value){.type = VALUE_NUMBER,
                                .is_signed = field->is_signed,
                                .number = field->is_signed
                                              ? (uint64_t)((int64_t)raised >> unused_bits)
                                              : raised >> unused_bits};
}

void trace_fields_names(const struct trace_fields *fields, struct field_names *names)
{
    vector_each (field, &fields->plan) {
        enum value_type type = field->style == STYLE_STRING ? VALUE_STRING
                               : field->points_to_string    ? VALUE_STRING_ADDRESS
                                                            : VALUE_NUMBER;
        if (!field->is_array || type == VALUE_STRING)
            vector_push(&names->all, (struct field_name){field->name, type});
    }
}
