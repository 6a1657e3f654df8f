/* Each thread's states, and the arrows from the threads that woke it. Where switches were lost,
 * no state is drawn. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "core/tracepoints/tracepoint.h"
#include "models/trace/json_line.h"
#include "profile/stack_text.h"
#include "trace/output/perfetto_tracks.h"

enum {
    /* Importers order events of equal time as they please, so an arrow's ends lie 1 ns inside
     * their slices. A wake-up is drawn just wide enough for that. */
    WAKE_UP_NS = 2,
    COMMON_FLAGS_OFFSET = 2,           /* in every tracepoint's payload */
    IN_INTERRUPT = 0x08 | 0x10 | 0x40, /* TRACE_FLAG_HARDIRQ, _SOFTIRQ and _NMI */
};

void perfetto_end_running(struct perfetto *perfetto, struct perfetto_thread *thread,
                          uint64_t end_ns)
{
    uint64_t start_ns = thread->running_since_ns;
    thread->running_since_ns = 0;
    if (!start_ns || start_ns < perfetto->gap_until_ns || end_ns <= start_ns)
        return;
    struct text *args = perfetto_slice(perfetto, thread, TRACK_STATES, "running", start_ns, end_ns);
    json_line_number(args, "{\"cpu\":", (uint64_t)thread->cpu,
                     thread->switched && thread->cpu >= 0);
    text_add_char(args, '}');
    perfetto_close(perfetto);
}

static void add_switch(struct perfetto *perfetto, const struct record *record)
{
    struct perfetto_thread *thread = idmap_get(&perfetto->threads, record->tid);
    if (!thread) /* it may still be switched after its exit */
        return;
    thread->switched = true;
    thread->cpu = record->cpu;
    if (record->context_switch.out)
        perfetto_end_running(perfetto, thread, record->time_ns);
    else
        thread->running_since_ns = record_switch_ns(record);
}

/* A thread that is on a CPU when the run begins has no switch to say so. It is taken to be running
 * unless a wait shows otherwise. */
static void add_name(struct perfetto *perfetto, const struct record *record, uint64_t start_ns)
{
    struct perfetto_thread *thread = perfetto_thread(perfetto, record->pid, record->tid);
    perfetto_rename(perfetto, thread, record->comm.name);
    if (!thread->switched && !thread->running_since_ns &&
        (record->comm.exec || record->time_ns <= start_ns))
        thread->running_since_ns = MAX(record->time_ns, start_ns);
}

static void add_gap(struct perfetto *perfetto, const struct record *record)
{
    idmap_each (slot, &perfetto->threads) {
        struct perfetto_thread *thread = slot->value;
        if (thread->switched && (record->tid <= 0 || slot->key == (uint64_t)record->tid))
            perfetto_end_running(perfetto, thread, record->time_ns);
    }
    if (record->tid <= 0)
        perfetto->gap_until_ns = MAX(perfetto->gap_until_ns, record->gap.until_ns);
    struct text *args =
        perfetto_instant(perfetto, NULL, TRACK_STATES, "states not known", record->time_ns);
    json_line_number(args, "{\"until_ns\":", record->gap.until_ns,
                     record->gap.until_ns <= INT64_MAX);
    text_add_char(args, '}');
    perfetto_close(perfetto);
}

void perfetto_add_record(struct perfetto *perfetto, const struct record *record, uint64_t start_ns)
{
    if (record->kind == RECORD_GAP)
        add_gap(perfetto, record);
    else if (record->tid <= 0)
        return;
    else if (record->kind == RECORD_SWITCH)
        add_switch(perfetto, record);
    else if (record->kind == RECORD_FORK)
        perfetto_thread(perfetto, record->pid, record->tid);
    else if (record->kind == RECORD_COMM)
        add_name(perfetto, record, start_ns);
    else if (record->kind == RECORD_EXIT && idmap_get(&perfetto->threads, record->tid))
        perfetto_end_thread(perfetto, idmap_remove(&perfetto->threads, record->tid),
                            record->time_ns);
}

void perfetto_note_waking(struct perfetto *perfetto, const struct timeline_entry *entry)
{
    const struct record *record = entry->record;
    const struct tracepoint *tracepoint = record->sample.event->tracepoint;
    if (!tracepoint || strcmp(tracepoint->name, "sched:sched_waking") != 0)
        return;
    const unsigned char *payload = record->sample.payload;
    int offset = tracepoint_field_offset(tracepoint, "pid");
    int32_t tid;
    if (offset < 0 || (size_t)offset + sizeof tid > record->sample.payload_size)
        return;
    memcpy(&tid, payload + offset, sizeof tid);
    struct perfetto_thread *woken = idmap_get(&perfetto->threads, tid);
    if (!woken)
        return;
    woken->waker =
        (struct blocker){.pid = entry->pid,
                         .tid = payload[COMMON_FLAGS_OFFSET] & IN_INTERRUPT ? 0 : entry->tid,
                         .time_ns = entry->time_ns,
                         .stack = entry->stack};
    snprintf(woken->waker.comm, sizeof woken->waker.comm, "%s", entry->comm ?: "");
}

static void write_wait(struct perfetto *perfetto, struct perfetto_thread *thread,
                       const struct wait *wait, const struct stack_table *table, uint64_t end_ns)
{
    char name[48];
    bool has_kind = wait->kind != WAIT_UNKNOWN && wait->kind != WAIT_CPU;
    snprintf(name, sizeof name, "%s%s%s", wait->blocked ? "blocked" : "runnable",
             has_kind ? ": " : "", has_kind ? wait_kind_name(wait->kind) : "");
    struct text *args =
        perfetto_slice(perfetto, thread, TRACK_STATES, name, wait->start_ns, end_ns);
    json_line_boolean(args, "{\"at_least\":", wait->began_earlier || wait->unfinished);
    const struct wait_detail *detail = wait->detail;
    if (detail) {
        json_line_string(args, ",\"call\":", detail->call);
        json_line_string(args, ",\"file\":", detail->file[0] ? detail->file : NULL);
        json_line_number(args, ",\"holder\":", (uint64_t)detail->holder.tid, detail->holder.tid);
        text_add(args, ",\"stack\":");
        stack_text_json(args, table, detail->stack);
    }
    text_add_char(args, '}');
    perfetto_close(perfetto);
}

static void write_arrow(struct perfetto *perfetto, const struct blocker *waker,
                        const struct perfetto_thread *woken, const struct stack_table *table,
                        uint64_t running_ns)
{
    /* A waker that has ended, or is not the target's, is kept only for this moment. */
    struct perfetto_thread outsider = {.pid = waker->pid, .tid = waker->tid};
    memcpy(outsider.comm, waker->comm, sizeof outsider.comm);
    struct perfetto_thread *from = idmap_get(&perfetto->threads, waker->tid) ?: &outsider;
    struct text *args = perfetto_slice(perfetto, from, TRACK_STATES, "wake-up", waker->time_ns,
                                       waker->time_ns + WAKE_UP_NS);
    json_line_number(args, "{\"woken\":", (uint64_t)woken->tid, true);
    text_add(args, ",\"stack\":");
    stack_text_json(args, table, waker->stack);
    text_add_char(args, '}');
    perfetto_close_with_arrow(perfetto, from, woken, running_ns + 1);
}

void perfetto_add_wait(struct perfetto *perfetto, const struct wait *wait,
                       const struct stack_table *table)
{
    struct perfetto_thread *thread = perfetto_thread(perfetto, wait->pid, wait->tid);
    thread->switched = true;
    thread->running_since_ns = 0;

    struct blocker waker = thread->waker;
    if (wait->detail && wait->detail->woken_ns) {
        waker = wait->detail->waker_count ? wait->detail->wakers[0] : (struct blocker){0};
        waker.time_ns = wait->detail->woken_ns;
    }
    uint64_t end_ns = wait->start_ns + wait->duration_ns;
    bool woken = wait->blocked && waker.time_ns > wait->start_ns && waker.time_ns < end_ns;
    write_wait(perfetto, thread, wait, table, woken ? waker.time_ns : end_ns);
    if (!woken)
        return;
    text_add(perfetto_slice(perfetto, thread, TRACK_STATES, "runnable", waker.time_ns, end_ns),
             "{}");
    perfetto_close(perfetto);
    if (waker.tid > 0 && !wait->unfinished)
        write_arrow(perfetto, &waker, thread, table, end_ns);
}
