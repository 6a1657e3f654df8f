/* An entry as a line of JSON. What was not measured is null. */
#include "models/trace/timeline_format.h"

#include <inttypes.h>
#include <string.h>

#include "models/trace/entry_fields.h"
#include "models/trace/json_line.h"
#include "models/trace/stall_format.h"
#include "profile/stack_text.h"

#define EXACT_IN_DOUBLE (UINT64_C(1) << 53)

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

/* Closes the fields with the duration, and repeats it beside them, where a stall has its own. */
static void close_with_duration(struct text *line, const struct timeline_entry *entry)
{
    struct field_value duration = entry_duration(entry);
    bool known = duration.type != VALUE_NONE, is_first = line->bytes[line->length - 1] == '{';
    json_line_number(line, is_first ? "\"duration_ns\":" : ",\"duration_ns\":", duration.number,
                     known);
    json_line_number(line, "},\"duration_ns\":", duration.number, known);
}

static void add_event(struct text *line, const struct timeline_entry *entry)
{
    struct payload payload = payload_of(entry->record, entry->fields);
    if (payload_is_known(payload))
        payload_json(payload, line);
    else
        text_printf(line, "{\"ip\":\"0x%" PRIx64 "\"}", entry->record->sample.ip);
    if (entry->since_entry.paired) {
        text_truncate(line, line->length - 1);
        close_with_duration(line, entry);
    }
}

static void add_call(struct text *line, const struct timeline_entry *entry)
{
    const struct paired_call *call = &entry->call;
    json_line_string(line, "{\"name\":", call->name);
    text_add(line, ",\"args\":");
    payload_json(call->arguments, line);
    struct field_value result = payload_field(call->result, call->is_function ? "retval" : "ret");
    text_add(line, call->is_function ? ",\"retval\":" : ",\"ret\":");
    if (result.type == VALUE_NONE)
        text_add(line, "null");
    else if (result.number + EXACT_IN_DOUBLE <= 2 * EXACT_IN_DOUBLE)
        text_add_signed(line, (int64_t)result.number);
    else
        text_printf(line, "\"0x%" PRIx64 "\"", result.number);
    if (call->is_function)
        json_line_number(line, ",\"depth\":", call->depth, payload_is_known(call->arguments));
    else
        json_line_string(line, ",\"errno\":", paired_call_errno(call));
    close_with_duration(line, entry);
}

static void add_fields(struct text *line, const struct timeline_entry *entry)
{
    const struct record *record = entry->record;
    switch (entry->kind) {
    case ENTRY_EVENT:
        add_event(line, entry);
        break;
    case ENTRY_CALL:
        add_call(line, entry);
        break;
    case ENTRY_SWITCH:
        json_line_string(line, "{\"direction\":", record->context_switch.out ? "out" : "in");
        json_line_string(line, ",\"state\":", stall_state_name(timeline_switch_state(record)));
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

/* The brace that closes the object at `start`. */
static char *end_of_object(char *start)
{
    bool quoted = false;
    for (int depth = 0;; start++) {
        if (quoted && *start == '\\')
            start++;
        else if (*start == '"')
            quoted = !quoted;
        else if (!quoted && *start == '{')
            depth++;
        else if (!quoted && *start == '}' && --depth == 0)
            return start;
    }
}

void timeline_format_fields(struct text *line, const struct timeline_entry *entry)
{
    size_t start = line->length;
    add_fields(line, entry);
    char *brace = end_of_object(line->bytes + start);
    if (entry->kind == ENTRY_STALL) {
        memmove(brace, brace + 1, strlen(brace + 1));
        line->bytes[line->length - 1] = '}';
    } else {
        text_truncate(line, (size_t)(brace + 1 - line->bytes));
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
    if (entry->resolution_ns)
        json_line_number(line, ",\"source\":\"procfs\",\"resolution_ns\":", entry->resolution_ns,
                         true);
    text_add(line, ",\"fields\":");
    add_fields(line, entry);
    if (entry->kind != ENTRY_STALL && entry->stack != EMPTY_STACK) {
        text_add(line, ",\"stack\":");
        stack_text_json(line, entry->table, entry->stack);
    }
    text_add(line, "}\n");
}
