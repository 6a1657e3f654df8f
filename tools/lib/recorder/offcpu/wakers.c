#include "recorder/offcpu/wakers.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/process/proc.h"
#include "base/text.h"
#include "core/closer.h"
#include "core/events/parse.h"
#include "core/perf.h"
#include "core/tracepoints/tracepoint.h"
#include "recorder/perf/stream.h"

enum {
    WATCHED_MAX = 128, /* a filter must fit in a page, and is run at every wake-up of the machine */
    RING_BYTES = 2 << 20,
    STACK_BYTES = 32 * 1024,
    FLAGS_OFFSET = 2,                 /* of common_flags, in every tracepoint's payload */
    IN_INTERRUPT = 0x08 | 0x10 | 0x40 /* hard, soft or non-maskable */
};

struct wakers {
    struct source *owner, *stream;
    struct event_list waking;
    int woken_offset;
    struct pid_list watched; /* oldest first */
    bool changed;
    struct fd_list fds;
};

static void take_wake_up(const struct record *record, void *context)
{
    struct wakers *wakers = context;
    if (record->source != wakers->stream || record->kind != RECORD_SAMPLE ||
        record->sample.payload_size < wakers->woken_offset + sizeof(int32_t))
        return;
    const unsigned char *payload = record->sample.payload;
    struct record wake = *record;
    wake.kind = RECORD_WAKE;
    memcpy(&wake.wake.woken_tid, payload + wakers->woken_offset, sizeof(int32_t));
    /* An interrupt borrows whichever thread was running, and that thread's stack means nothing. */
    wake.wake.by_interrupt = payload[FLAGS_OFFSET] & IN_INTERRUPT || record->tid == 0;
    wake.wake.stack = wake.wake.by_interrupt ? (struct raw_stack){0} : record->sample.stack;
    if (wake.wake.stack.registers) /* the kernel's part is the same for every futex */
        wake.wake.stack.kernel_depth = 0;
    if (!wake.wake.by_interrupt) {
        recorder_introduce(wakers->owner->recorder, record->pid, record->tid, record->time_ns);
        recorder_refresh_maps(wakers->owner->recorder, record->pid, record->time_ns);
    }
    recorder_emit(wakers->owner, &wake);
}

/* Returns why wakers cannot be seen, or NULL. */
static const char *find_tracepoint(struct wakers *wakers, struct error *error)
{
    if (!perf_machine_allowed())
        return "that needs root. Run the same command with sudo";
    if (proc_in_pid_namespace())
        return "the scheduler uses the host's thread ids. Run cst outside the container";
    if (event_list_parse(&wakers->waking, "sched:sched_waking", error) < 0)
        return "the sched_waking tracepoint is out of reach";
    wakers->woken_offset = tracepoint_field_offset(wakers->waking.events.items->tracepoint, "pid");
    return wakers->woken_offset < 0 ? "sched_waking has no field for the thread" : NULL;
}

struct wakers *wakers_new(struct recorder *recorder, struct source *owner)
{
    struct wakers *wakers = xcalloc(1, sizeof *wakers);
    struct error error;
    const char *obstacle = find_tracepoint(wakers, &error);
    if (obstacle) {
        notes_add(recorder_notes(recorder), "Not seen: who ended each wait; %s.", obstacle);
        wakers_free(wakers);
        return NULL;
    }
    struct perf_stream_options options = {.events = wakers->waking.events.items,
                                          .event_count = 1,
                                          .period = 1,
                                          .capture = CAPTURE_BOTH,
                                          .stack_bytes = STACK_BYTES,
                                          .on_demand = true,
                                          .ring_bytes = RING_BYTES};
    wakers->owner = owner;
    wakers->stream = perf_stream_add(recorder, &options);
    recorder_add_early_sink(recorder, take_wake_up, wakers);
    return wakers;
}

void wakers_watch(struct wakers *wakers, pid_t tid)
{
    if (wakers->watched.ids.count == WATCHED_MAX) {
        wakers_forget(wakers, wakers->watched.ids.items[0]);
        notes_add(recorder_notes(wakers->owner->recorder),
                  "Not seen: the wakers of all but the latest %d threads to fall asleep.",
                  WATCHED_MAX);
    }
    vector_push(&wakers->watched.ids, tid);
    wakers->changed = true;
}

void wakers_forget(struct wakers *wakers, pid_t tid)
{
    size_t kept = 0;
    vector_each (watched, &wakers->watched.ids)
        if (*watched != tid)
            wakers->watched.ids.items[kept++] = *watched;
    wakers->changed |= kept != wakers->watched.ids.count;
    wakers->watched.ids.count = kept;
}

/* A filter cannot be changed, so new events replace the old. The old are closed afterwards, and
 * stay, disabled, when there is no one to watch: the last close of a tracepoint is slow. */
void wakers_update(struct wakers *wakers)
{
    if (!wakers->changed)
        return;
    wakers->changed = false;
    struct text filter = {0};
    vector_each (tid, &wakers->watched.ids)
        text_printf(&filter, "%spid==%d", filter.length ? "||" : "", *tid);
    struct fd_list fds = {0};
    struct error error;
    wakers->waking.events.items->filter = filter.bytes;
    if (filter.length && perf_stream_arm(wakers->stream, -1, false, &fds, &error) < 0)
        notes_add(recorder_notes(wakers->owner->recorder), "Not seen: some wakers: %s",
                  error.message);
    wakers->waking.events.items->filter = NULL;
    text_free(&filter);
    vector_each (fd, &wakers->fds.fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
    if (fds.fds.count) {
        fd_list_close(&wakers->fds);
        wakers->fds = fds;
    }
}

void wakers_cancel(struct wakers *wakers)
{
    int closer = closer_begin(wakers->waking.events.items, wakers->fds.fds.count ? 1 : 0);
    fd_list_close(&wakers->fds);
    closer_end(closer);
    vector_free(&wakers->watched.ids);
}

void wakers_free(struct wakers *wakers)
{
    if (!wakers)
        return;
    wakers_cancel(wakers);
    event_list_free(&wakers->waking);
    free(wakers);
}
