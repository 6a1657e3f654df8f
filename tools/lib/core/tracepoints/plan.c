/* Turns a format that libtraceevent has parsed into a plan. */
#include "core/tracepoints/plan.h"

#include <string.h>

#include "base/io/file.h"
#include "core/tracepoints/print.h"

#ifdef HAVE_LIBTRACEFS
#include <event-parse.h>

struct integer_type {
    const char *name;
    uint32_t size;
    bool is_signed;
};

/* A format gives neither the size nor the sign of a dynamic array's elements, and calls every
 * argument of a system call an unsigned long. Only the name of the type tells. */
static const struct integer_type integer_types[] = {
    {"s8", 1, true},
    {"u8", 1, false},
    {"s16", 2, true},
    {"u16", 2, false},
    {"short", 2, true},
    {"umode_t", 2, false},
    {"s32", 4, true},
    {"u32", 4, false},
    {"int", 4, true},
    {"unsigned", 4, false},
    {"unsigned int", 4, false},
    {"pid_t", 4, true},
    {"uid_t", 4, false},
    {"gid_t", 4, false},
    {"clockid_t", 4, true},
    {"timer_t", 4, true},
    {"key_t", 4, true},
    {"mqd_t", 4, true},
    {"s64", 8, true},
    {"u64", 8, false},
    {"loff_t", 8, true},
    {"off_t", sizeof(long), true},
    {"long", sizeof(long), true},
    {"unsigned long", sizeof(long), false},
};

static const struct integer_type *find_integer_type(const char *type)
{
    static const char *const prefixes[] = {"__data_loc ", "__rel_loc ", "const ", "__"};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (has_prefix(type, prefixes[i]))
            type += strlen(prefixes[i]);
    size_t length = strcspn(type, "[");
    for (size_t i = 0; i < ARRAY_LENGTH(integer_types); i++)
        if (strncmp(type, integer_types[i].name, length) == 0 && !integer_types[i].name[length])
            return &integer_types[i];
    return NULL;
}

static enum field_place place_of(const struct tep_format_field *field)
{
    if ((field->flags & TEP_FIELD_IS_DYNAMIC) && field->size == sizeof(uint32_t))
        return has_prefix(field->type, "__rel_loc") ? PLACE_RELATIVE : PLACE_DYNAMIC;
    return field->size == 0 ? PLACE_REST : PLACE_FIXED;
}

static struct field_plan plan_field(const struct tep_format_field *field)
{
    struct field_plan plan = {.name = field->name,
                              .offset = (uint32_t)field->offset,
                              .size = (uint32_t)field->size,
                              .element_size = (uint32_t)field->size,
                              .place = place_of(field),
                              .is_signed = field->flags & TEP_FIELD_IS_SIGNED};
    plan.is_array = (field->flags & TEP_FIELD_IS_ARRAY) || plan.place != PLACE_FIXED;
    if (plan.place != PLACE_FIXED) {
        const struct integer_type *type = find_integer_type(field->type);
        plan.element_size = type ? type->size : 1;
        plan.is_signed = type && type->is_signed;
    } else if (plan.is_array) {
        plan.element_size = field->arraylen ? plan.size / field->arraylen : 1;
    }
    if (plan.element_size > 8 || __builtin_popcount(plan.element_size) != 1) {
        plan.element_size = 1; /* a struct: show its bytes */
        plan.is_array = true;
    }
    plan.value_bits = 8 * plan.element_size;

    /* libtraceevent takes arrays of u8 for strings too, but they hold addresses and ids. */
    if (field->flags & TEP_FIELD_IS_POINTER)
        plan.style = STYLE_POINTER;
    else if (plan.is_array && strstr(field->type, "char") && !strstr(field->type, "unsigned"))
        plan.style = STYLE_STRING;
    plan.points_to_string = plan.style == STYLE_POINTER && strstr(field->type, "char *");
    return plan;
}

static void refine_system_call_field(struct field_plan *plan, const char *type_name)
{
    const struct integer_type *type = find_integer_type(type_name);
    if (type && !plan->is_array && type->size <= plan->size) {
        plan->value_bits = 8 * type->size;
        plan->is_signed = type->is_signed;
    }
    plan->is_argument = strcmp(plan->name, "ret") != 0 && strcmp(plan->name, "id") != 0;
    plan->json_only = strcmp(plan->name, "__syscall_nr") == 0;
    if (plan->style != STYLE_DECIMAL)
        return;
    if (strcmp(plan->name, "ret") == 0)
        plan->style = STYLE_RESULT;
    else if (strcmp(type_name, "umode_t") == 0)
        plan->style = STYLE_OCTAL;
    else if (plan->is_array || strstr(plan->name, "flags") || strcmp(plan->name, "prot") == 0 ||
             (plan->value_bits == 64 &&
              (strstr(plan->name, "addr") || !strcmp(plan->name, "start") ||
               !strcmp(plan->name, "brk"))))
        plan->style = STYLE_HEX;
}

static void make_plan(struct trace_fields *fields, struct tep_event *format)
{
    bool system_call = strstr(format->system, "syscalls");
    bool symbolic = false;
    for (const struct tep_format_field *field = format->format.fields; field; field = field->next) {
        struct field_plan plan = plan_field(field);
        if (system_call)
            refine_system_call_field(&plan, field->type);
        symbolic |= (field->flags & (TEP_FIELD_IS_FLAG | TEP_FIELD_IS_SYMBOLIC)) != 0;
        vector_push(&fields->plan, plan);
    }
    /* Most system calls' own formats only list the arguments in hexadecimal. */
    if ((!system_call || symbolic) && trace_print_prepare(format))
        fields->print_format = format;
}

#else

static void make_plan(UNUSED struct trace_fields *fields, UNUSED struct tep_event *format)
{
}

#endif

struct trace_fields *trace_fields_new(const struct tracepoint *tracepoint)
{
    struct trace_fields *fields = xcalloc(1, sizeof *fields);
    make_plan(fields, tracepoint->format);
    return fields;
}

struct trace_fields *trace_fields_for_raw_call(const struct tracepoint *tracepoint)
{
    struct trace_fields *fields = trace_fields_new(tracepoint);
    fields->print_format = NULL;
    /* Some kernels append copies of what the arguments point to. The raw event has none. */
    while (fields->plan.count && fields->plan.items[fields->plan.count - 1].place != PLACE_FIXED)
        fields->plan.count--;
    return fields;
}

const struct field_plan *trace_plan_find(const struct trace_fields *fields, const char *name)
{
    vector_each (field, &fields->plan)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

void trace_fields_free(struct trace_fields *fields)
{
    if (fields)
        vector_free(&fields->plan);
    free(fields);
}
