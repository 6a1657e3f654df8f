/* An entry as a line of JSON. What was not measured is null. */
#include "analysis/timeline_format.h"

#include <inttypes.h>
#include <string.h>

#include "core/trace_fields.h"

/* Each of these appends `before`, which holds the punctuation and the key, and then a value. */

static void add_string(struct text *line, const char *before, const char *string)
{
    text_add(line, before);
    if (string)
        text_add_json(line, string, strlen(string));
    else
        text_add(line, "null");
}

static void add_number(struct text *line, const char *before, uint64_t value, bool known)
{
    text_add(line, before);
    if (known)
        text_add_unsigned(line, value);
    else
        text_add(line, "null");
}

static void add_boolean(struct text *line, const char *before, bool value)
{
    text_add(line, before);
    text_add(line, value ? "true" : "false");
}

/* A string, since many readers of JSON round numbers above 2^53. */
static void add_request(struct text *line, const char *before, const struct span_context *context)
{
    text_add(line, before);
    if (!context->in_request) {
        text_add(line, "null");
        return;
    }
    text_add_char(line, '"');
    timeline_format_request(line, context->request);
    text_add_char(line, '"');
}

static void add_boundary(struct text *line, const struct timeline_entry *entry)
{
    add_string(line, "{\"phase\":", entry->boundary.end ? "end" : "begin");
    if (entry->kind == ENTRY_SPAN) {
        add_string(line, ",\"name\":", entry->context.span);
        add_number(line, ",\"depth\":", entry->context.depth, entry->context.depth > 0);
    }
    add_request(line, ",\"request\":", &entry->context);
    if (entry->boundary.end)
        add_number(line, ",\"duration_ns\":", entry->boundary.duration_ns,
                   entry->boundary.duration_known);
    text_add_char(line, '}');
}

static void add_stall(struct text *line, const struct timeline_entry *entry)
{
    const struct stall *stall = &entry->stall;
    add_string(line, "{\"state\":", stall_state_name(stall->state));
    add_string(line, ",\"span\":", entry->context.span);
    add_request(line, ",\"request\":", &entry->context);
    add_number(line, ",\"off_cpu_ns\":", stall->off_cpu_ns, stall->state != STALL_UNKNOWN);
    add_boolean(line, ",\"at_least\":", stall->began_earlier || stall->unfinished);
    add_number(line, "},\"duration_ns\":", stall->duration_ns, true);
    text_add(line, ",\"stack\":null,\"idle\":null,\"waker\":null");
}

static void add_fields(struct text *line, const struct timeline_entry *entry)
{
    const struct record *record = entry->record;
    switch (entry->kind) {
    case ENTRY_EVENT:
        if (entry->fields)
            trace_fields_json(entry->fields, record->sample.payload, record->sample.payload_size,
                              line);
        else
            text_printf(line, "{\"ip\":\"0x%" PRIx64 "\"}", record->sample.ip);
        break;
    case ENTRY_SWITCH:
        add_string(line, "{\"direction\":", record->context_switch.out ? "out" : "in");
        add_string(line, ",\"state\":",
                   stall_state_name(!record->context_switch.out        ? STALL_RUNNING
                                    : record->context_switch.preempted ? STALL_RUNNABLE
                                                                       : STALL_BLOCKED));
        text_add_char(line, '}');
        break;
    case ENTRY_MARK:
        add_string(line, "{\"name\":", record->mark.name);
        add_string(line, ",\"span\":", entry->context.span);
        add_request(line, ",\"request\":", &entry->context);
        text_add_char(line, '}');
        break;
    case ENTRY_SPAN:
    case ENTRY_REQUEST:
        add_boundary(line, entry);
        break;
    case ENTRY_STALL:
        add_stall(line, entry);
        break;
    default:
        add_number(line, "{\"count\":", entry->lost.count, true);
        add_string(line, ",\"what\":", entry->lost.what);
        text_add_char(line, '}');
    }
}

void timeline_format_json(struct text *line, const struct timeline_entry *entry)
{
    add_number(line, "{\"time_ns\":", entry->time_ns, true);
    add_number(line, ",\"pid\":", (uint64_t)entry->pid, entry->pid >= 0);
    add_number(line, ",\"tid\":", (uint64_t)entry->tid, entry->tid >= 0);
    add_string(line, ",\"comm\":", entry->comm);
    add_number(line, ",\"cpu\":", (uint64_t)entry->cpu, entry->cpu >= 0);
    add_string(line, ",\"event\":", entry->event);
    text_add(line, ",\"fields\":");
    add_fields(line, entry);
    text_add(line, "}\n");
}
