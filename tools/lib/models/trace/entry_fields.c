#include "models/trace/entry_fields.h"

#include <string.h>

#define ALL_KINDS (~0u)
#define KIND(name) (1u << ENTRY_##name)
#define IN_CONTEXT (KIND(MARK) | KIND(SPAN) | KIND(REQUEST) | KIND(STALL))

static struct field_value number(uint64_t value, bool known)
{
    return (struct field_value){.type = known ? VALUE_NUMBER : VALUE_NONE, .number = value};
}

static struct field_value string(const char *value)
{
    return value ? (struct field_value){.type = VALUE_STRING,
                                        .string = value,
                                        .length = strlen(value)}
                 : (struct field_value){0};
}

struct field_value entry_duration(const struct timeline_entry *entry)
{
    if (entry->kind == ENTRY_CALL)
        return number(entry->call.duration_ns, entry->call.duration_known);
    if (entry->kind == ENTRY_STALL)
        return number(entry->stall.duration_ns, true);
    if (entry->kind == ENTRY_SPAN || entry->kind == ENTRY_REQUEST)
        return number(entry->boundary.duration_ns, entry->boundary.duration_known);
    return number(entry->since_entry.duration_ns, entry->since_entry.known);
}

const char *paired_call_errno(const struct paired_call *call)
{
    /* The kernel's own, for a call that a signal has interrupted. A program never sees them. */
    static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                           "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
    const uint64_t first_restart = 512, errno_max = 4095;
    uint64_t code = call->is_function ? 0 : -payload_field(call->result, "ret").number;
    if (code - first_restart < ARRAY_LENGTH(restarts))
        return restarts[code - first_restart];
    return code > 0 && code <= errno_max ? strerrorname_np((int)code) : NULL;
}

#define GETTER(name, value)                                                  \
    static struct field_value get_##name(const struct timeline_entry *entry) \
    {                                                                        \
        return value;                                                        \
    }

GETTER(pid, number((uint64_t)entry->pid, entry->pid >= 0))
GETTER(tid, number((uint64_t)entry->tid, entry->tid >= 0))
GETTER(cpu, number((uint64_t)entry->cpu, entry->cpu >= 0))
GETTER(comm, string(entry->comm))
GETTER(ip, number(entry->record->sample.ip, true))
GETTER(span, string(entry->context.span))
GETTER(request, number(entry->context.request.low,
                       entry->context.in_request && !entry->context.request.high))
GETTER(mark_name, string(entry->record->mark.name))
GETTER(call_name, string(entry->call.name))
GETTER(errno_name, string(paired_call_errno(&entry->call)))
GETTER(span_depth, number(entry->context.depth, true))
GETTER(call_depth, number(entry->call.depth, true))
GETTER(phase, string(entry->boundary.end ? "end" : "begin"))
GETTER(direction, string(entry->record->context_switch.out ? "out" : "in"))
GETTER(switch_state, string(stall_state_name(timeline_switch_state(entry->record))))
GETTER(stall_state, string(stall_state_name(entry->stall.state)))
GETTER(wait, string(entry->stall.wait ? wait_kind_name(entry->stall.wait->kind) : NULL))
GETTER(call, string(entry->stall.wait && entry->stall.wait->detail ? entry->stall.wait->detail->call
                                                                   : NULL))
GETTER(file, string(entry->stall.wait && entry->stall.wait->detail ? entry->stall.wait->detail->file
                                                                   : NULL))
GETTER(off_cpu, number(entry->stall.off_cpu_ns, entry->stall.state != STALL_UNKNOWN))
GETTER(idle, number(stall_is_idle(&entry->stall), entry->stall.verdict.idleness != CANNOT_TELL))

static const struct {
    const char *name;
    unsigned kinds;
    enum value_type type;
    struct field_value (*get)(const struct timeline_entry *entry);
} fields[] = {
    {"duration_ns", KIND(SPAN) | KIND(REQUEST) | KIND(STALL) | KIND(CALL), VALUE_NUMBER,
     entry_duration},
    {"name", KIND(MARK), VALUE_STRING, get_mark_name},
    {"name", KIND(SPAN), VALUE_STRING, get_span},
    {"name", KIND(CALL), VALUE_STRING, get_call_name},
    {"errno", KIND(CALL), VALUE_STRING, get_errno_name},
    {"depth", KIND(SPAN), VALUE_NUMBER, get_span_depth},
    {"depth", KIND(CALL), VALUE_NUMBER, get_call_depth},
    {"phase", KIND(SPAN) | KIND(REQUEST), VALUE_STRING, get_phase},
    {"direction", KIND(SWITCH), VALUE_STRING, get_direction},
    {"state", KIND(SWITCH), VALUE_STRING, get_switch_state},
    {"state", KIND(STALL), VALUE_STRING, get_stall_state},
    {"wait", KIND(STALL), VALUE_STRING, get_wait},
    {"call", KIND(STALL), VALUE_STRING, get_call},
    {"file", KIND(STALL), VALUE_STRING, get_file},
    {"off_cpu_ns", KIND(STALL), VALUE_NUMBER, get_off_cpu},
    {"idle", KIND(STALL), VALUE_NUMBER, get_idle},
    {"span", IN_CONTEXT, VALUE_STRING, get_span},
    {"request", IN_CONTEXT, VALUE_NUMBER, get_request},
    {"ip", KIND(EVENT), VALUE_NUMBER, get_ip},
    {"pid", ALL_KINDS, VALUE_NUMBER, get_pid},
    {"tid", ALL_KINDS, VALUE_NUMBER, get_tid},
    {"common_pid", ALL_KINDS, VALUE_NUMBER, get_tid},
    {"comm", ALL_KINDS, VALUE_STRING, get_comm},
    {"cpu", ALL_KINDS, VALUE_NUMBER, get_cpu},
};

struct field_value entry_field(const char *name, const void *context)
{
    const struct timeline_entry *entry = context;
    struct field_value value = {0};
    if (entry->kind == ENTRY_EVENT) {
        value = payload_field(payload_of(entry->record, entry->fields), name);
        if (value.type == VALUE_NONE && strcmp(name, "duration_ns") == 0)
            return entry_duration(entry);
    } else if (entry->kind == ENTRY_CALL && strcmp(name, "name") != 0) {
        value = payload_field(entry->call.result, name);
        if (value.type == VALUE_NONE)
            value = payload_field(entry->call.arguments, name);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(fields) && value.type == VALUE_NONE; i++)
        if ((fields[i].kinds >> entry->kind & 1) && strcmp(fields[i].name, name) == 0)
            return fields[i].get(entry);
    return value;
}

void entry_field_names(enum entry_kind kind, struct field_names *names)
{
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (fields[i].kinds >> kind & 1)
            vector_push(&names->all, (struct field_name){fields[i].name, fields[i].type});
}
