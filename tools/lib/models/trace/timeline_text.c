/* An entry as a line for people: time, thread, CPU, event, and what happened. */
#include "models/trace/timeline_format.h"

#include <inttypes.h>

#include "base/clock.h"
#include "models/trace/entry_fields.h"
#include "models/trace/stall_format.h"
#include "profile/stack_text.h"

enum {
    SECONDS_WIDTH = 4,
    COMM_WIDTH = 15,
    TID_WIDTH = 8,
    CPU_WIDTH = 4,
    EVENT_WIDTH = 11,
    CHAIN_INDENT = 14,
};

static void add_name(struct text *line, const char *name)
{
    name = name ? name : "?";
    text_add_printable_string(line, name);
}

static void pad_to(struct text *line, size_t length)
{
    if (line->length < length)
        text_add_bytes(line, "                ", length - line->length);
}

/* Right-aligned in `width` columns. A negative number is one that is not known. */
static void add_column(struct text *line, int64_t value, size_t width, char fill)
{
    char digits[24];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)(value < 0 ? '-' : '0' + value % 10);
        value /= 10;
    } while (value > 0);
    while (sizeof digits - first < width)
        digits[--first] = fill;
    text_add_bytes(line, digits + first, sizeof digits - first);
}

void timeline_format_request(struct text *line, struct request_id id)
{
    if (id.high)
        text_printf(line, "%016" PRIx64 "%016" PRIx64, id.high, id.low);
    else
        text_add_unsigned(line, id.low);
}

void timeline_format_context(struct text *line, const struct span_context *context, bool with_span)
{
    if (with_span && context->span) {
        text_add(line, " in span ");
        add_name(line, context->span);
    }
    if (context->in_request) {
        text_add(line, " in request ");
        timeline_format_request(line, context->request);
    }
}

static void add_boundary(struct text *line, const struct timeline_entry *entry)
{
    text_add(line, entry->boundary.end ? "end   " : "begin ");
    if (entry->kind == ENTRY_SPAN)
        add_name(line, entry->context.span);
    else if (entry->context.in_request)
        timeline_format_request(line, entry->context.request);
    else
        text_add_char(line, '?');
    if (entry->boundary.duration_known) {
        text_add(line, " after ");
        text_add(line, duration_text(entry->boundary.duration_ns).text);
    }
    if (entry->kind == ENTRY_SPAN)
        timeline_format_context(line, &entry->context, false);
}

static void add_duration(struct text *line, uint64_t duration_ns)
{
    text_add(line, " after ");
    text_add(line, duration_text(duration_ns).text);
}

static void add_event(struct text *line, const struct timeline_entry *entry)
{
    struct payload payload = payload_of(entry->record, entry->fields);
    if (payload_is_known(payload))
        payload_text(payload, line);
    else
        text_printf(line, "ip=0x%" PRIx64, entry->record->sample.ip);
    if (entry->since_entry.known)
        add_duration(line, entry->since_entry.duration_ns);
}

static void add_call(struct text *line, const struct paired_call *call)
{
    add_name(line, call->name);
    text_add_char(line, '(');
    payload_text(call->arguments, line);
    text_add(line, ") = ");
    struct field_value result = payload_field(call->result, call->is_function ? "retval" : "ret");
    if (result.type == VALUE_NONE)
        text_add(line, "? (no return seen)");
    else if ((int64_t)result.number >= INT64_C(1) << 40) /* an address */
        text_printf(line, "0x%" PRIx64, result.number);
    else
        text_add_signed(line, (int64_t)result.number);
    const char *errno_name = paired_call_errno(call);
    if (errno_name)
        text_printf(line, " (%s)", errno_name);
    if (call->duration_known)
        add_duration(line, call->duration_ns);
}

static void add_details(struct text *line, const struct timeline_entry *entry)
{
    const struct record *record = entry->record;
    switch (entry->kind) {
    case ENTRY_EVENT:
        add_event(line, entry);
        break;
    case ENTRY_CALL:
        add_call(line, &entry->call);
        break;
    case ENTRY_SWITCH:
        text_add(line, !record->context_switch.out        ? "in"
                       : record->context_switch.preempted ? "out, runnable"
                                                          : "out, blocked");
        break;
    case ENTRY_MARK:
        add_name(line, record->mark.name);
        timeline_format_context(line, &entry->context, true);
        break;
    case ENTRY_SPAN:
    case ENTRY_REQUEST:
        add_boundary(line, entry);
        break;
    case ENTRY_STALL:
        stall_format_line(line, entry);
        stall_format_chain(line, entry, CHAIN_INDENT);
        break;
    default:
        text_printf(line, "%s %s are missing before this line", with_commas(entry->lost.count).text,
                    entry->lost.what);
    }
}

void timeline_format_heading(struct text *line)
{
    text_printf(line, "%*s %-*s%*s%*s %-*s %s\n", SECONDS_WIDTH + 7, "SECONDS", COMM_WIDTH, "COMM",
                TID_WIDTH, "TID", CPU_WIDTH, "CPU", EVENT_WIDTH, "EVENT", "DETAILS");
}

void timeline_format_text(struct text *line, const struct timeline_entry *entry, uint64_t origin_ns)
{
    uint64_t elapsed_ns = entry->time_ns > origin_ns ? entry->time_ns - origin_ns : 0;
    add_column(line, (int64_t)(elapsed_ns / NS_PER_S), SECONDS_WIDTH, ' ');
    text_add_char(line, '.');
    add_column(line, (int64_t)(elapsed_ns % NS_PER_S / NS_PER_US), 6, '0');
    text_add_char(line, ' ');

    size_t column = line->length;
    add_name(line, entry->tid > 0 ? entry->comm : "-");
    pad_to(line, column + COMM_WIDTH);
    add_column(line, entry->tid, TID_WIDTH, ' ');
    add_column(line, entry->cpu, CPU_WIDTH, ' ');
    text_add_char(line, ' ');

    column = line->length;
    add_name(line, entry->event); /* a probe's comes from the symbols of a file */
    pad_to(line, column + EVENT_WIDTH);
    text_add_char(line, ' ');
    column = line->length;
    if (entry->resolution_ns)
        text_printf(line, "(+-%s) ", duration_text(entry->resolution_ns).text);
    add_details(line, entry);
    if (entry->kind != ENTRY_STALL && entry->stack != EMPTY_STACK) {
        text_add(line, "  ");
        stack_text_brief(line, entry->table, entry->stack);
    }
    if (line->length == column)
        text_truncate(line, column - 1);
    text_add_char(line, '\n');
}
