/* Stores every wait. The long ones have their stacks, and so do the short ones that a glimpse fell
 * on: with the tick, a reader can divide the rest of the time among those. */
#include "base/clock.h"
#include "capture/models.h"
#include "models/offcpu/idle.h"

static const struct waits_options OWN_WAITS = {.sure_ns = 10 * NS_PER_MS,
                                               .tick_ns = 2 * NS_PER_MS,
                                               .glimpses = 16,
                                               .running_stacks = true,
                                               .names_later = true};

struct wait_meter {
    struct capture *capture;
    struct waits *waits;
    bool owns_waits;
    const struct stretch_tracker *requests;
};

static void store(const struct wait *wait, void *context)
{
    struct wait_meter *meter = context;
    /* A waiting thread makes no marks, so it is still in the request in which it began to wait. */
    bool in_request = meter->requests && stretch_tracker_in_request(meter->requests, wait->tid);
    struct stored_wait row = {.thread = capture_thread(meter->capture, wait->pid, wait->tid),
                              .time_ns = wait->start_ns,
                              .duration_ns = wait->duration_ns,
                              .blocked = wait->blocked,
                              .at_least = wait->began_earlier || wait->unfinished,
                              .idle = idle_judge(wait, in_request).idle,
                              .kind = wait_kind_name(wait->kind),
                              .stack = wait->detail ? wait->detail->stack : EMPTY_STACK};
    recording_add_wait(capture_writer(meter->capture), &row);
}

static void finish(void *context)
{
    struct wait_meter *meter = context;
    uint64_t lost = waits_switches(meter->waits)->lost;
    waits_finish(meter->waits);
    if (lost && meter->owns_waits)
        notes_add(recorder_notes(capture_recorder(meter->capture)),
                  "Lost: %s context switches. The waits among them are not in the recording.",
                  with_commas(lost).text);
}

static void release(void *context)
{
    struct wait_meter *meter = context;
    if (meter->owns_waits)
        waits_free(meter->waits);
    free(meter);
}

void capture_waits(struct capture *capture, struct waits *waits,
                   const struct stretch_tracker *requests)
{
    struct wait_meter *meter = xmalloc(sizeof *meter);
    *meter = (struct wait_meter){
        .capture = capture,
        .waits =
            waits ?: waits_attach(capture_recorder(capture), capture_stacks(capture), &OWN_WAITS),
        .owns_waits = !waits,
        .requests = requests};
    const struct source *switches = waits_switches(meter->waits);
    struct stream stream = {.name = STREAM_WAIT,
                            .event = "off-cpu",
                            .source = switches->name,
                            .unit = "nanoseconds",
                            .exact = true,
                            .period = waits_tick_ns(meter->waits)};
    capture_follow_source(capture, capture_add_stream(capture, stream), switches);
    waits_add_listener(meter->waits, store, meter);
    capture_add_meter(capture, (struct meter){.finish = finish, .free = release, .context = meter});
}
