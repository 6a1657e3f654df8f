/* An entry as a line of JSON. What was not measured is null. */
#include "analysis/timeline_format.h"

#include <inttypes.h>

#include "analysis/json_line.h"
#include "analysis/stall_format.h"
#include "core/trace_fields.h"

static void add_boundary(struct text *line, const struct timeline_entry *entry)
{
    json_line_string(line, "{\"phase\":", entry->boundary.end ? "end" : "begin");
    if (entry->kind == ENTRY_SPAN) {
        json_line_string(line, ",\"name\":", entry->context.span);
        json_line_number(line, ",\"depth\":", entry->context.depth, entry->context.depth > 0);
    }
    json_line_request(line, ",\"request\":", &entry->context);
    if (entry->boundary.end)
        json_line_number(line, ",\"duration_ns\":", entry->boundary.duration_ns,
                         entry->boundary.duration_known);
    text_add_char(line, '}');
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
        json_line_string(line, "{\"direction\":", record->context_switch.out ? "out" : "in");
        json_line_string(line, ",\"state\":",
                         stall_state_name(!record->context_switch.out        ? STALL_RUNNING
                                          : record->context_switch.preempted ? STALL_RUNNABLE
                                                                             : STALL_BLOCKED));
        text_add_char(line, '}');
        break;
    case ENTRY_MARK:
        json_line_string(line, "{\"name\":", record->mark.name);
        json_line_string(line, ",\"span\":", entry->context.span);
        json_line_request(line, ",\"request\":", &entry->context);
        text_add_char(line, '}');
        break;
    case ENTRY_SPAN:
    case ENTRY_REQUEST:
        add_boundary(line, entry);
        break;
    case ENTRY_STALL:
        stall_format_json(line, entry);
        break;
    default:
        json_line_number(line, "{\"count\":", entry->lost.count, true);
        json_line_string(line, ",\"what\":", entry->lost.what);
        text_add_char(line, '}');
    }
}

void timeline_format_json(struct text *line, const struct timeline_entry *entry)
{
    json_line_number(line, "{\"time_ns\":", entry->time_ns, true);
    json_line_number(line, ",\"pid\":", (uint64_t)entry->pid, entry->pid >= 0);
    json_line_number(line, ",\"tid\":", (uint64_t)entry->tid, entry->tid >= 0);
    json_line_string(line, ",\"comm\":", entry->comm);
    json_line_number(line, ",\"cpu\":", (uint64_t)entry->cpu, entry->cpu >= 0);
    json_line_string(line, ",\"event\":", entry->event);
    text_add(line, ",\"fields\":");
    add_fields(line, entry);
    text_add(line, "}\n");
}
