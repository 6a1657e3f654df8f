/* The timeline's entries as slices and instants. An event's arguments are the entry's line of
 * JSON, so the two formats cannot come to disagree. */
#include <string.h>

#include "models/trace/json_line.h"
#include "models/trace/timeline_format.h"
#include "trace/output/perfetto_tracks.h"

static void close_with_entry(struct perfetto *perfetto, struct text *args,
                             const struct timeline_entry *entry)
{
    timeline_format_json(args, entry);
    text_truncate(args, args->length - 1); /* the newline */
    perfetto_close(perfetto);
}

/* A beginning whose end may have been lost has no length, so it is an instant. */
static void abandon(struct perfetto *perfetto, struct perfetto_thread *thread, enum track track,
                    struct open_slice *slice)
{
    if (!slice->name)
        return;
    text_add(perfetto_instant(perfetto, thread, track, slice->name, slice->start_ns),
             "{\"end\":\"not seen\"}");
    perfetto_close(perfetto);
    free(slice->name);
    slice->name = NULL;
}

static void abandon_spans(struct perfetto *perfetto, struct perfetto_thread *thread, size_t kept)
{
    while (thread->spans.count > kept)
        abandon(perfetto, thread, TRACK_SPANS, &thread->spans.items[--thread->spans.count]);
}

static void add_mark_loss(struct perfetto *perfetto, int32_t tid)
{
    idmap_each (slot, &perfetto->threads) {
        struct perfetto_thread *thread = slot->value;
        if (tid > 0 && thread->tid != tid)
            continue;
        abandon_spans(perfetto, thread, 0);
        abandon(perfetto, thread, TRACK_REQUESTS, &thread->request);
    }
}

static const char *boundary_name(struct perfetto *perfetto, const struct timeline_entry *entry)
{
    if (entry->kind == ENTRY_SPAN)
        return entry->context.span ?: "span";
    text_truncate(&perfetto->label, 0);
    text_add(&perfetto->label, "request");
    if (entry->context.in_request) {
        text_add_char(&perfetto->label, ' ');
        timeline_format_request(&perfetto->label, entry->context.request);
    }
    return text_string(&perfetto->label);
}

/* Where the beginning of this span or request is kept; NULL if it is too deep to be. */
static struct open_slice *place_of(struct perfetto *perfetto, struct perfetto_thread *thread,
                                   const struct timeline_entry *entry)
{
    size_t depth = entry->context.depth;
    if (entry->kind == ENTRY_REQUEST)
        return &thread->request;
    abandon_spans(perfetto, thread, depth);
    return depth && depth <= SPAN_DEPTH_MAX ? vector_at(&thread->spans, depth - 1) : NULL;
}

static void add_boundary(struct perfetto *perfetto, struct perfetto_thread *thread,
                         const struct timeline_entry *entry)
{
    enum track track = entry->kind == ENTRY_SPAN ? TRACK_SPANS : TRACK_REQUESTS;
    const char *name = boundary_name(perfetto, entry);
    struct open_slice *open = place_of(perfetto, thread, entry);
    uint64_t time_ns = entry->time_ns;
    if (entry->boundary.duration_known) {
        uint64_t start_ns = time_ns - entry->boundary.duration_ns;
        close_with_entry(perfetto, perfetto_slice(perfetto, thread, track, name, start_ns, time_ns),
                         entry);
        if (open) {
            free(open->name);
            open->name = NULL;
        }
        return;
    }
    if (open)
        abandon(perfetto, thread, track, open);
    if (open && !entry->boundary.end)
        *open = (struct open_slice){time_ns, xstrdup(name)};
    else
        close_with_entry(perfetto, perfetto_instant(perfetto, thread, track, name, time_ns), entry);
}

static void add_stall(struct perfetto *perfetto, struct perfetto_thread *thread,
                      const struct timeline_entry *entry)
{
    const struct stall *stall = &entry->stall;
    const char *cause = stall->wait ? wait_kind_name(stall->wait->kind) : NULL;
    text_truncate(&perfetto->label, 0);
    text_printf(&perfetto->label, "%s: %s", stall_is_idle(stall) ? "idle" : "stall",
                cause ?: stall_state_name(stall->state) ?: "state lost");
    struct text *args =
        perfetto_slice(perfetto, thread, TRACK_STALLS, text_string(&perfetto->label),
                       stall->start_ns, stall->start_ns + stall->duration_ns);
    close_with_entry(perfetto, args, entry);
}

static void add_call(struct perfetto *perfetto, struct perfetto_thread *thread,
                     const struct timeline_entry *entry)
{
    const struct paired_call *call = &entry->call;
    uint64_t start_ns = entry->time_ns, end_ns = start_ns + call->duration_ns;
    struct text *args =
        call->duration_known
            ? perfetto_slice(perfetto, thread, TRACK_CALLS, call->name, start_ns, end_ns)
            : perfetto_instant(perfetto, thread, TRACK_CALLS, call->name, start_ns);
    close_with_entry(perfetto, args, entry);
}

static void add_loss(struct perfetto *perfetto, const struct timeline_entry *entry)
{
    if (strcmp(entry->lost.what, "marks") == 0)
        add_mark_loss(perfetto, entry->tid);
    text_truncate(&perfetto->label, 0);
    text_printf(&perfetto->label, "lost %s %s", with_commas(entry->lost.count).text,
                entry->lost.what);
    const char *name = text_string(&perfetto->label);
    close_with_entry(perfetto, perfetto_instant(perfetto, NULL, TRACK_STATES, name, entry->time_ns),
                     entry);
}

static void add_instant(struct perfetto *perfetto, struct perfetto_thread *thread,
                        const struct timeline_entry *entry)
{
    bool is_mark = entry->kind == ENTRY_MARK;
    struct text *args = perfetto_instant(
        perfetto, thread, is_mark ? TRACK_SPANS : TRACK_STATES,
        (is_mark ? entry->record->mark.name : NULL) ?: entry->event, entry->time_ns);
    close_with_entry(perfetto, args, entry);
    if (entry->kind == ENTRY_EVENT)
        perfetto_note_waking(perfetto, entry);
}

void perfetto_add_entry(struct perfetto *perfetto, const struct timeline_entry *entry)
{
    if (entry->kind == ENTRY_LOST) {
        add_loss(perfetto, entry);
        return;
    }
    if (entry->kind == ENTRY_SWITCH) /* the states show it */
        return;
    if (entry->tid <= 0) { /* an idle CPU, or a thread that has been reaped */
        add_instant(perfetto, NULL, entry);
        return;
    }
    struct perfetto_thread *thread = perfetto_thread(perfetto, entry->pid, entry->tid);
    if (entry->kind == ENTRY_SPAN || entry->kind == ENTRY_REQUEST)
        add_boundary(perfetto, thread, entry);
    else if (entry->kind == ENTRY_STALL)
        add_stall(perfetto, thread, entry);
    else if (entry->kind == ENTRY_CALL)
        add_call(perfetto, thread, entry);
    else
        add_instant(perfetto, thread, entry);
}

static void write_unfinished(struct perfetto *perfetto, struct perfetto_thread *thread,
                             enum track track, const struct open_slice *slice, uint64_t end_ns)
{
    if (!slice->name)
        return;
    text_add(perfetto_slice(perfetto, thread, track, slice->name, slice->start_ns, end_ns),
             "{\"at_least\":true}");
    perfetto_close(perfetto);
}

static void free_thread(void *value)
{
    struct perfetto_thread *thread = value;
    vector_each (span, &thread->spans)
        free(span->name);
    vector_free(&thread->spans);
    free(thread->request.name);
    free(thread);
}

void perfetto_end_thread(struct perfetto *perfetto, struct perfetto_thread *thread, uint64_t end_ns)
{
    perfetto_end_running(perfetto, thread, end_ns);
    write_unfinished(perfetto, thread, TRACK_REQUESTS, &thread->request, end_ns);
    vector_each (span, &thread->spans)
        write_unfinished(perfetto, thread, TRACK_SPANS, span, end_ns);
    free_thread(thread);
}

void perfetto_finish(struct perfetto *perfetto, uint64_t end_ns)
{
    idmap_each (slot, &perfetto->threads)
        perfetto_end_thread(perfetto, slot->value, end_ns);
    idmap_free(&perfetto->threads, NULL);
}

void perfetto_format_tail(struct text *text, const struct run *run, const struct notes *notes)
{
    json_line_number(text, "\n],\"metadata\":{\"start_ns\":", run->start_ns, true);
    json_line_number(text, ",\"end_ns\":", run->end_ns, true);
    json_line_number(text, ",\"start_wall_ns\":", run->start_wall_ns, true);
    text_add(text, ",\"notes\":[");
    vector_each (note, &notes->lines)
        json_line_string(text, note == notes->lines.items ? "" : ",", *note);
    text_add(text, "]}}\n");
}

void perfetto_free(struct perfetto *perfetto)
{
    idmap_free(&perfetto->threads, free_thread);
    text_free(&perfetto->chunk.text);
    text_free(&perfetto->label);
}
