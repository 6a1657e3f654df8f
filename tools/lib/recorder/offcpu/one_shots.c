#include "recorder/offcpu/one_shots.h"

#include "base/clock.h"
#include "recorder/dispatcher.h"
#include "recorder/perf/stream.h"

enum {
    REQUESTS_MAX = 64, /* each takes a descriptor for every CPU */
    RING_BYTES = 512 * 1024,
    STACK_BYTES = 32 * 1024
};

#define DELAY_NS (20 * NS_PER_US)

struct request {
    pid_t tid;
    uint64_t asked_ns;
    bool served;
    bool ended; /* its thread has; a sample may still be read in this round */
    struct fd_list fds;
};

struct one_shots {
    struct source *owner, *stream; /* the stream is its own, unless it samples densely */
    struct event clock;
    VECTOR(struct request) requests; /* oldest first */
};

static void take_sample(const struct record *record, void *context)
{
    struct one_shots *shots = context;
    if (record->source != shots->stream || record->kind != RECORD_SAMPLE)
        return;
    vector_each (request, &shots->requests) {
        if (request->tid != record->tid || request->served || record->time_ns < request->asked_ns)
            continue;
        request->served = true;
        struct thread_call call = {.began_ns = record->time_ns, .number = CALL_NONE, .state = 'R'};
        struct record snapshot = *record;
        snapshot.kind = RECORD_SNAPSHOT;
        snapshot.snapshot.stack = record->sample.stack;
        snapshot.snapshot.stack.kernel_depth = 0;
        snapshot.snapshot.call = &call;
        recorder_refresh_maps(shots->owner->recorder, record->pid, record->time_ns);
        recorder_emit(shots->owner, &snapshot);
    }
}

static void note_exit(const struct record *record, void *context)
{
    struct one_shots *shots = context;
    if (record->kind == RECORD_EXIT)
        vector_each (request, &shots->requests)
            request->ended |= request->tid == record->tid;
}

static struct source *add_stream(struct one_shots *shots, struct recorder *recorder)
{
    shots->clock =
        (struct event){.name = "cpu-clock",
                       .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK}};
    struct perf_stream_options options = {.events = &shots->clock,
                                          .event_count = 1,
                                          .period = DELAY_NS,
                                          .capture = CAPTURE_BOTH,
                                          .stack_bytes = STACK_BYTES,
                                          .on_demand = true,
                                          .ring_bytes = RING_BYTES};
    return perf_stream_add(recorder, &options);
}

/* An event on one thread ends for good the kernel's cheap swap of inherited events at its switches.
 * Under a CPU sampler, that more than doubles the run time of a program that switches very often.
 * So if the run has a sampler whose next sample comes soon enough, that sample serves. */
struct one_shots *one_shots_new(struct recorder *recorder, struct source *owner)
{
    struct one_shots *shots = xcalloc(1, sizeof *shots);
    shots->owner = owner;
    vector_each (source, &recorder->sources)
        if ((*source)->samples_densely)
            shots->stream = *source;
    shots->stream = shots->stream ?: add_stream(shots, recorder);
    recorder_add_early_sink(recorder, take_sample, shots);
    recorder_add_early_sink(recorder, note_exit, shots);
    return shots;
}

static void close_served(struct one_shots *shots)
{
    size_t kept = 0;
    vector_each (request, &shots->requests) {
        if (request->served)
            fd_list_close(&request->fds);
        else
            shots->requests.items[kept++] = *request;
    }
    shots->requests.count = kept;
}

void one_shots_ask(struct one_shots *shots, pid_t tid)
{
    vector_each (request, &shots->requests)
        if (request->tid == tid && !request->served)
            return;
    if (shots->requests.count == REQUESTS_MAX) {
        shots->requests.items[0].served = true;
        close_served(shots);
    }
    struct request request = {.tid = tid, .asked_ns = clock_now_ns()};
    struct error ignored; /* the stall is then reported without a stack */
    if (shots->stream->suspended) {
        if (recorder_reopen(shots->stream, &ignored) < 0)
            return;
        recorder_resume(shots->stream);
    }
    if (shots->stream->samples_densely ||
        perf_stream_arm(shots->stream, tid, true, &request.fds, &ignored) == 0)
        vector_push(&shots->requests, request);
}

/* While the target is detached (procfs/detach.h), even an empty ring would slow its switches. */
void one_shots_update(struct one_shots *shots)
{
    vector_each (request, &shots->requests)
        request->served |= request->ended;
    close_served(shots);
    bool detached = recorder_polls_tasks(shots->owner->recorder);
    if (detached && !shots->requests.count && !shots->stream->suspended)
        recorder_suspend(shots->stream);
}

void one_shots_cancel(struct one_shots *shots)
{
    vector_each (request, &shots->requests)
        fd_list_close(&request->fds);
    vector_free(&shots->requests);
}

void one_shots_free(struct one_shots *shots)
{
    if (shots)
        one_shots_cancel(shots);
    free(shots);
}
