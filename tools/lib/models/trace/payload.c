#include "models/trace/payload.h"

#include <string.h>
#include <sys/param.h>

#include "core/uprobes/probe.h"

enum {
    ARGUMENT_REGISTERS = 6
};

struct payload payload_of(const struct record *record, const struct trace_fields *fields)
{
    const struct event *event = record->sample.event;
    return (struct payload){fields, record->sample.payload, record->sample.payload_size,
                            event && event->probe ? record : NULL};
}

bool payload_is_known(struct payload payload)
{
    return payload.fields || payload.probe_hit;
}

void payload_text(struct payload payload, struct text *out)
{
    if (payload.probe_hit)
        probe_fields_text(payload.probe_hit, out);
    else if (payload.fields)
        trace_fields_text(payload.fields, payload.bytes, payload.size, out);
    else
        text_add_char(out, '?');
}

void payload_json(struct payload payload, struct text *out)
{
    if (payload.probe_hit)
        probe_fields_json(payload.probe_hit, out);
    else if (payload.fields)
        trace_fields_json(payload.fields, payload.bytes, payload.size, out);
    else
        text_add(out, "null");
}

struct field_value payload_field(struct payload payload, const char *name)
{
    if (!payload.probe_hit)
        return trace_fields_get(payload.fields, payload.bytes, payload.size, name);
    struct probe_field fields[PROBE_FIELDS_MAX];
    size_t count = probe_fields(payload.probe_hit, fields);
    for (size_t i = 0; i < count; i++)
        if (fields[i].known && strcmp(fields[i].name, name) == 0)
            return (struct field_value){
                .type = VALUE_NUMBER, .number = fields[i].value, .is_signed = fields[i].is_signed};
    return (struct field_value){0};
}

static void add_probe_names(const struct probe *probe, struct field_names *names)
{
    static const char *const arguments[PROBE_FIELDS_MAX] = {"arg0", "arg1", "arg2",  "arg3",
                                                            "arg4", "arg5", "arg6",  "arg7",
                                                            "arg8", "arg9", "arg10", "arg11"};
    size_t count = probe->kind == PROBE_ENTRY ? ARGUMENT_REGISTERS : 0;
    vector_each (site, &probe->sites)
        count = MAX(count, site->operand_count);
    for (size_t i = 0; i < count; i++)
        vector_push(&names->all, (struct field_name){arguments[i], VALUE_NUMBER});
    if (probe->kind == PROBE_RETURN)
        vector_push(&names->all, (struct field_name){"retval", VALUE_NUMBER});
}

void payload_field_names(const struct event *event, struct field_names *names)
{
    if (event->probe) {
        add_probe_names(event->probe, names);
    } else if (event->tracepoint) {
        struct trace_fields *fields = trace_fields_new(event->tracepoint);
        trace_fields_names(fields, names);
        trace_fields_free(fields);
    }
}
