/* Puts the three models on one recorder. */
#include "triage/session.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/perf.h"
#include "recorder/marks/source.h"
#include "recorder/procfs/procfs.h"

enum {
    FAULTS_PER_SAMPLE = 211, /* a prime, so as not to keep step with a loop */
    FAULT_STACK_BYTES = 16 * 1024,
    OFFCPU_SAMPLES = 12,
    DELAYS_READ_MAX = 256
};

#define DELAY_POLL_NS (100 * NS_PER_MS)

static void on_record(const struct record *record, void *context)
{
    struct session *session = context;
    if (record->kind == RECORD_FORK || record->kind == RECORD_COMM)
        session_thread(session, record->pid, record->tid, record->time_ns);
    if (record->source == session->marks || record->kind == RECORD_EXIT)
        spans_add(&session->spans, record);
    struct surveyed_thread *ended =
        record->kind == RECORD_EXIT ? idmap_remove(&session->live, record->tid) : NULL;
    if (ended)
        session_end_thread(session, ended, record->time_ns);
}

/* A switch record cannot show the wait for a CPU that follows a wake-up. The scheduler's own
 * account can, but is gone once the thread has ended, so it is read as the run goes. */
static void read_queue_delays(UNUSED uint64_t now_ns, void *context)
{
    struct session *session = context;
    if (session->live.count > DELAYS_READ_MAX)
        return;
    idmap_each (slot, &session->live) {
        struct surveyed_thread *thread = slot->value;
        struct task_schedule schedule;
        if (!procfs_schedule(thread->pid, thread->tid, &schedule))
            continue;
        if (!thread->first_delay_ns)
            thread->first_delay_ns = schedule.queued_ns ?: 1;
        else if (schedule.queued_ns > thread->first_delay_ns)
            thread->queue_delay_ns = schedule.queued_ns - thread->first_delay_ns;
    }
}

static int attach_samplers(struct session *session, struct error *error)
{
    /* By the clock, so that samples and waits are in one unit. */
    struct sampler_options cpu = {
        .event = "cpu-clock", .on_sample = session_add_sample, .context = session};
    struct sampler_options faults = {.event = "page-faults",
                                     .period = FAULTS_PER_SAMPLE,
                                     .period_built_in = true,
                                     .stack_bytes = FAULT_STACK_BYTES,
                                     .kernel_accounted_for = true};
    session->cpu_sampler = sampler_new(session->recorder, session->stacks, &cpu, error);
    if (!session->cpu_sampler)
        return -1;
    sampler_profile(session->cpu_sampler)->keeps_time = true;
    session->profile = sampler_profile(session->cpu_sampler);
    struct error ignored; /* the count of faults still tells of a storm */
    if (target_uses_perf(recorder_target(session->recorder)->spec))
        session->fault_sampler = sampler_new(session->recorder, session->stacks, &faults, &ignored);
    session->faults = session->fault_sampler ? sampler_profile(session->fault_sampler) : NULL;
    return 0;
}

struct session *session_attach(struct recorder *recorder, struct error *error)
{
    const struct target_spec *target = recorder_target(recorder)->spec;
    struct session *session = xcalloc(1, sizeof *session);
    session->recorder = recorder;
    session->run = recorder_result(recorder);
    session->downsampling = 1;
    session->cst_pid = getpid();
    session->sees_kernel = perf_kernel_allowed();
    session->stacks = stacks_new(recorder);
    session->table = stacks_table(session->stacks);
    if (event_list_parse(&session->events, "task-clock,context-switches,page-faults,major-faults",
                         error) < 0 ||
        attach_samplers(session, error) < 0) {
        session_free(session);
        return NULL;
    }
    session->counters =
        counters_add(recorder, target, &(struct counters_options){.events = &session->events});
    struct waits_options waits = {.sure_ns = 2 * SESSION_LONG_NS,
                                  .tick_ns = SESSION_TICK_NS,
                                  .offcpu_samples = OFFCPU_SAMPLES,
                                  .wakers = true};
    session->waits = waits_attach(recorder, session->stacks, &waits);
    waits_add_listener(session->waits, session_add_wait, session);
    session->marks = marks_source_add(recorder);
    recorder_add_sink(recorder, on_record, session);
    recorder_add_timer(recorder, DELAY_POLL_NS, read_queue_delays, session);
    return session;
}

static int compare_stalls(const void *a, const void *b)
{
    return COMPARE(((const struct surveyed_stall *)a)->start_ns,
                   ((const struct surveyed_stall *)b)->start_ns);
}

void session_finish(struct session *session)
{
    const struct target *target = recorder_target(session->recorder);
    const struct source *switches = waits_switches(session->waits);
    session->main_pid = target->processes.ids.count ? target->processes.ids.items[0] : 0;
    waits_finish(session->waits);
    session->sudo_command = waits_sudo_command(session->waits);
    idmap_each (slot, &session->live)
        session_end_thread(session, slot->value, session->run->end_ns);
    idmap_free(&session->live, NULL);
    vector_sort(&session->stalls, compare_stalls);
    counts_add_run(&session->counts, counters_read(session->counters), session->run);
    sampler_finish(session->cpu_sampler);
    session->sample_ns =
        (double)NS_PER_S / session->profile->rate_hz * (double)session->downsampling;
    if (switches->lost)
        notes_add(recorder_notes(session->recorder),
                  "Lost: %s context switches. The waits among them count as running time.",
                  with_commas(switches->lost).text);
}

void session_free(struct session *session)
{
    if (!session)
        return;
    vector_each (each, &session->threads) {
        vector_each (site, &(*each)->sites)
            free(site->stalls);
        vector_free(&(*each)->sites);
        vector_free(&(*each)->samples);
        free(*each);
    }
    vector_free(&session->threads);
    vector_free(&session->stalls);
    idmap_free(&session->live, NULL);
    lanes_free(&session->lanes);
    spans_free(&session->spans);
    counts_free(&session->counts);
    waits_free(session->waits);
    sampler_free(session->cpu_sampler);
    sampler_free(session->fault_sampler);
    stacks_free(session->stacks);
    event_list_free(&session->events);
    free(session);
}
