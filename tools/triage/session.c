/* Puts the three models on one recorder, and books each sample and wait to its thread. */
#include "triage/session.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/proc.h"
#include "core/events/parse.h"
#include "core/perf.h"
#include "recorder/marks/source.h"

enum {
    FAULTS_PER_SAMPLE = 211, /* a prime, so as not to keep step with a loop */
    FAULT_STACK_BYTES = 16 * 1024,
    OFFCPU_SAMPLES = 12,
    DELAYS_READ_MAX = 256
};

#define LONG_SLEEP_NS (20 * NS_PER_MS)  /* sleeps from this long on all have their stack */
#define TICK_NS (3 * NS_PER_MS)         /* shorter ones are sampled about this often */
#define REAL_SLEEP_NS (200 * NS_PER_US) /* anything shorter does not break a burst */
#define DELAY_POLL_NS (100 * NS_PER_MS)
#define BRIEF_NS 500e6

double session_thread_life_ns(const struct session_thread *thread)
{
    return (double)(thread->summary.until_ns - thread->summary.born_ns);
}

/* Polling takes a brief wait for running time. So where the scheduler's account covers most of the
 * thread's life, that is believed instead. */
static double corrected_ns(const struct session_thread *thread, uint64_t summary_ns,
                           uint64_t scheduler_ns)
{
    double life_ns = session_thread_life_ns(thread);
    return thread->polled && 2 * (double)thread->scheduled_ns > life_ns
               ? (double)scheduler_ns * life_ns / (double)thread->scheduled_ns
               : (double)summary_ns;
}

double session_thread_cpu_ns(const struct session_thread *thread)
{
    return corrected_ns(thread, thread->summary.on_cpu_ns, thread->scheduled.running_ns);
}

double session_thread_queued_ns(const struct session_thread *thread)
{
    return corrected_ns(thread, thread->summary.runnable_ns, thread->scheduled.queued_ns);
}

bool session_thread_is_brief(const struct session_thread *thread)
{
    const struct session_thread *process = thread->process;
    return process->began_in_run && process->ended_in_run &&
           session_thread_life_ns(process) < BRIEF_NS;
}

bool session_thread_is_kernel_helper(const struct session_thread *thread)
{
    return has_prefix(thread->comm, "iou-sqp-") || has_prefix(thread->comm, "iou-wrk-");
}

struct session_thread *session_thread(struct session *session, int32_t pid, int32_t tid,
                                      uint64_t time_ns)
{
    struct session_thread *thread = idmap_get(&session->live, tid);
    if (thread || tid <= 0 || pid == session->cst_pid)
        return thread;
    if (session->threads.count == SESSION_THREADS_MAX) {
        notes_add(recorder_notes(session->recorder),
                  "Findings are from the first %s threads alone.",
                  with_commas(SESSION_THREADS_MAX).text);
        return NULL;
    }
    thread = xcalloc(1, sizeof *thread);
    session->lanes.start_ns = session->run->start_ns;
    *thread =
        (struct session_thread){.pid = pid,
                                .tid = tid,
                                .polled = session->polled,
                                .summary = thread_summary_begin(time_ns, LONG_SLEEP_NS, TICK_NS),
                                .lane = lanes_open(&session->lanes, pid, tid)};
    if (tid == pid || !idmap_get(&session->processes, pid))
        idmap_put(&session->processes, pid, thread);
    thread->process = idmap_get(&session->processes, pid);
    vector_push(&session->threads, thread);
    idmap_put(&session->live, tid, thread);
    return thread;
}

static void free_thread(struct session_thread *thread)
{
    thread_summary_free(&thread->summary);
    vector_free(&thread->samples);
    free(thread);
}

static void downsample(struct session *session)
{
    session->downsampling *= 2;
    session->samples_kept = 0;
    vector_each (each, &session->threads) {
        struct timed_stack *samples = (*each)->samples.items;
        size_t kept = (*each)->samples.count /= 2;
        for (size_t i = 0; i < kept; i++) {
            bool slept = samples[2 * i].after_sleep || samples[2 * i + 1].after_sleep;
            samples[i] = samples[2 * i + 1];
            samples[i].after_sleep = slept;
        }
        session->samples_kept += kept;
    }
}

static void add_own_sample(struct session *session, const struct sample *sample)
{
    const struct stack_table *table = session->table;
    session->cst_cpu_ns += sample->weight;
    if (sample->stack &&
        stack_table_module_of(table, stack_table_leaf(table, sample->stack))->kind == MODULE_KERNEL)
        session->cst_kernel_ns += sample->weight;
}

void session_add_sample(const struct sample *sample, void *context)
{
    struct session *session = context;
    struct session_thread *thread =
        session_thread(session, sample->pid, sample->tid, sample->time_ns);
    if (sample->pid == session->cst_pid)
        add_own_sample(session, sample);
    if (!thread || session->samples_seen++ % session->downsampling)
        return;
    vector_push(&thread->samples,
                (struct timed_stack){sample->time_ns, sample->stack, thread->slept});
    thread->slept = false;
    if (++session->samples_kept == SESSION_SAMPLES_MAX)
        downsample(session);
}

static bool matters_less(const struct session_stall *a, const struct session_stall *b)
{
    return a->idle != b->idle ? a->idle : a->duration_ns < b->duration_ns;
}

static void keep_stall(struct session *session, const struct wait *wait)
{
    struct session_stall stall = {wait->tid,
                                  wait->start_ns,
                                  wait->duration_ns,
                                  wait->kind,
                                  wait->verdict.idleness == IDLE,
                                  wait->detail ? wait->detail->stack : EMPTY_STACK};
    if (session->stalls.count < SESSION_STALLS_MAX) {
        vector_push(&session->stalls, stall);
        return;
    }
    struct session_stall *least = session->stalls.items;
    vector_each (other, &session->stalls)
        if (matters_less(other, least))
            least = other;
    if (matters_less(least, &stall))
        *least = stall;
}

static void draw_running(struct session *session, struct session_thread *thread, uint64_t until_ns)
{
    if (until_ns > thread->summary.until_ns)
        lanes_add(&session->lanes, thread->lane, LANE_ON_CPU, thread->summary.until_ns, until_ns);
}

void session_add_wait(const struct wait *wait, void *context)
{
    struct session *session = context;
    struct session_thread *thread = session_thread(session, wait->pid, wait->tid, wait->start_ns);
    if (!thread)
        return;
    if (!wait->summed) {
        if (!wait_was_found_on_attaching(wait))
            draw_running(session, thread, wait->start_ns);
        lanes_add(&session->lanes, thread->lane, wait->blocked ? LANE_BLOCKED : LANE_RUNNABLE,
                  wait->start_ns, wait->start_ns + wait->duration_ns);
    }
    thread_summary_add(&thread->summary, wait);
    if (wait->duration_ns >= LONG_SLEEP_NS && !wait->summed)
        keep_stall(session, wait);
    if (!wait->blocked)
        return;
    /* A poll that falls in the briefest sleep makes it last for a round. */
    bool may_be_brief =
        wait->summed && thread->sleeps_briefly && wait->duration_ns < 3 * wait->resolution_ns / 2;
    thread->slept |= wait->duration_ns >= REAL_SLEEP_NS && !may_be_brief;
    session->denied_sleeps += wait->detail && wait->detail->denied;
    session->unclassed_stalls += wait->duration_ns >= LONG_STALL_NS &&
                                 (wait->kind == WAIT_UNKNOWN || wait->kind == WAIT_OTHER);
}

static void add_wait_sum(const struct wait_sum *sum, void *context)
{
    struct session *session = context;
    struct session_thread *thread = session_thread(session, sum->pid, sum->tid, sum->start_ns);
    if (!thread)
        return;
    const uint64_t totals_ns[LANE_STATES] = {[LANE_ON_CPU] = sum->duration_ns - sum->asleep_ns -
                                                             sum->runnable_ns,
                                             [LANE_BLOCKED] = sum->asleep_ns,
                                             [LANE_RUNNABLE] = sum->runnable_ns};
    draw_running(session, thread, sum->start_ns);
    for (enum lane_state state = 0; state < LANE_STATES; state++)
        lanes_spread(&session->lanes, thread->lane, state, sum->start_ns,
                     sum->start_ns + sum->duration_ns, totals_ns[state]);
    thread_summary_add_sum(&thread->summary, sum);
    thread->sleeps_briefly = sum->asleep_ns < sum->count * REAL_SLEEP_NS;
}

static void end_thread(struct session *session, struct session_thread *thread, uint64_t time_ns)
{
    draw_running(session, thread, time_ns);
    thread_summary_end(&thread->summary, time_ns);
    snprintf(thread->comm, sizeof thread->comm, "%s",
             recorder_thread_name(session->recorder, thread->tid));
    thread->activity = activity_of_thread(thread->comm);
    if (thread->lane)
        memcpy(thread->lane->comm, thread->comm, sizeof thread->comm);
}

/* A parent comes before its children in `threads`, so a walk up from any thread ends. */
static void begin_thread(struct session *session, const struct record *record)
{
    if (idmap_get(&session->live, record->tid) && record->kind == RECORD_COMM)
        return;
    size_t known = session->threads.count;
    int32_t parent = record->kind == RECORD_FORK  ? record->fork.parent_tid
                     : record->tid == record->pid ? proc_parent(record->pid)
                                                  : record->pid;
    const struct session_thread *starter = idmap_get(&session->live, parent);
    struct session_thread *thread =
        session_thread(session, record->pid, record->tid, record->time_ns);
    if (!thread)
        return;
    thread->began_in_run = record->kind == RECORD_FORK;
    if (session->threads.count > known)
        thread->parent = starter;
}

/* A waker or a peer outside the target is announced for a nanosecond, so that it can be named. */
static bool forget_if_outsider(struct session *session, struct session_thread *thread,
                               uint64_t end_ns)
{
    if (thread->began_in_run || end_ns != thread->summary.born_ns + 1 ||
        thread != session->threads.items[session->threads.count - 1])
        return false;
    if (thread == thread->process)
        idmap_remove(&session->processes, thread->pid);
    lanes_drop_last(&session->lanes, thread->lane);
    session->threads.count--;
    free_thread(thread);
    return true;
}

static void on_record(const struct record *record, void *context)
{
    struct session *session = context;
    if (record->kind == RECORD_FORK || record->kind == RECORD_COMM)
        begin_thread(session, record);
    struct session_thread *ended =
        record->kind == RECORD_EXIT ? idmap_remove(&session->live, record->tid) : NULL;
    if (!ended || forget_if_outsider(session, ended, record->time_ns))
        return;
    ended->ended_in_run = true;
    end_thread(session, ended, record->time_ns);
}

/* A switch record cannot show the wait for a CPU that follows a wake-up. The scheduler's own
 * account can, but is gone once the thread has ended, so it is read as the run goes. */
static void read_queue_delays(uint64_t now_ns, void *context)
{
    struct session *session = context;
    if (session->live.count > DELAYS_READ_MAX)
        return;
    idmap_each (slot, &session->live) {
        struct session_thread *thread = slot->value;
        struct task_schedule schedule;
        if (thread->dormant) {
            thread->scheduled_ns = now_ns - thread->first_schedule_ns;
            continue;
        }
        if (!procfs_schedule(thread->pid, thread->tid, &schedule) ||
            schedule.running_ns < thread->first_schedule.running_ns)
            continue;
        const struct task_schedule *first = &thread->first_schedule;
        thread->dormant = thread->first_schedule_ns &&
                          schedule.running_ns == first->running_ns + thread->scheduled.running_ns;
        if (!thread->first_schedule_ns) {
            thread->first_schedule = schedule;
            thread->first_schedule_ns = now_ns;
        }
        if (schedule.queued_ns > first->queued_ns + thread->scheduled.queued_ns)
            sched_getaffinity(thread->tid, sizeof thread->cpus, &thread->cpus);
        thread->scheduled = (struct task_schedule){schedule.running_ns - first->running_ns,
                                                   schedule.queued_ns - first->queued_ns,
                                                   schedule.time_slices - first->time_slices};
        thread->scheduled_ns = now_ns - thread->first_schedule_ns;
    }
}

static void on_early_record(const struct record *record, void *context)
{
    struct session *session = context;
    struct session_thread *thread =
        record->kind == RECORD_SWITCH ? idmap_get(&session->live, record->tid) : NULL;
    if (thread)
        thread->dormant = false;
}

static int attach_samplers(struct session *session, struct error *error)
{
    /* By the clock, so that samples and waits are in one unit. */
    struct sampler_options cpu = {.event = "cpu-clock",

                                  .may_be_denied = true,
                                  .on_sample = session_add_sample,
                                  .context = session};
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
    if (!session->polled)
        session->fault_sampler = sampler_new(session->recorder, session->stacks, &faults, &ignored);
    session->faults = session->fault_sampler ? sampler_profile(session->fault_sampler) : NULL;
    return 0;
}

struct session *session_attach(struct recorder *recorder, bool exact, struct error *error)
{
    const struct target_spec *target = recorder_target(recorder)->spec;
    struct session *session = xcalloc(1, sizeof *session);
    session->recorder = recorder;
    session->run = recorder_result(recorder);
    session->downsampling = 1;
    session->cst_pid = getpid();
    session->sees_kernel = perf_kernel_allowed();
    session->polled = !target_uses_perf(target);
    cpu_set_t cpus;
    session->cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    session->stacks = stacks_new(recorder);
    session->table = stacks_table(session->stacks);
    if (event_list_parse(&session->events, "task-clock,context-switches,page-faults,major-faults",
                         error) < 0 ||
        attach_samplers(session, error) < 0) {
        session_free(session);
        return NULL;
    }
    struct waits_options waits = {.sure_ns = 2 * LONG_SLEEP_NS,
                                  .tick_ns = TICK_NS,
                                  .offcpu_samples = OFFCPU_SAMPLES,
                                  .wakers = true,
                                  .may_sum = !exact};
    session->waits = waits_attach(recorder, session->stacks, &waits);
    waits_add_listener(session->waits, session_add_wait, session);
    waits_add_sum_listener(session->waits, add_wait_sum, session);
    session->counters =
        counters_add(recorder, target,
                     &(struct counters_options){.events = &session->events,
                                                .switches = waits_switches(session->waits)});
    session->marks = marks_source_add(recorder);
    waits_follow_requests(session->waits, session->marks);
    recorder_add_sink(recorder, on_record, session);
    recorder_add_early_sink(recorder, on_early_record, session);
    recorder_add_timer(recorder, DELAY_POLL_NS, read_queue_delays, session);
    return session;
}

static int compare_stalls(const void *a, const void *b)
{
    return COMPARE(((const struct session_stall *)a)->start_ns,
                   ((const struct session_stall *)b)->start_ns);
}

static void add_goroutines(int32_t pid, const struct thread_summary *summary, void *context)
{
    struct session *session = context;
    struct session_thread all = {.pid = pid,
                                 .tid = pid,
                                 .summary = *summary,
                                 .process = idmap_get(&session->processes, pid)};
    if (!all.process)
        return;
    memcpy(all.comm, all.process->comm, sizeof all.comm);
    vector_push(&session->goroutines, all);
}

void session_finish(struct session *session)
{
    const struct target *target = recorder_target(session->recorder);
    const struct source *switches = waits_switches(session->waits);
    session->main_pid = target->processes.ids.count ? target->processes.ids.items[0] : 0;
    session->denied_processes = target->denied.ids.count;
    waits_finish(session->waits);
    session->summed_below_ns = waits_summed_below_ns(session->waits);
    struct clients_summary clients = waits_clients(session->waits);
    session->serves_clients = clients.seen;
    session->longest_client_wait_ns = clients.longest_wait_ns;
    session->sudo_command = waits_sudo_command(session->waits);
    idmap_each (slot, &session->live)
        end_thread(session, slot->value, session->run->end_ns);
    idmap_free(&session->live, NULL);
    waits_each_parked(session->waits, add_goroutines, session);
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
    vector_each (thread, &session->threads)
        free_thread(*thread);
    vector_free(&session->threads);
    vector_free(&session->goroutines);
    vector_free(&session->stalls);
    idmap_free(&session->live, NULL);
    idmap_free(&session->processes, NULL);
    neighbours_free(&session->neighbours);
    lanes_free(&session->lanes);
    counts_free(&session->counts);
    waits_free(session->waits);
    sampler_free(session->cpu_sampler);
    sampler_free(session->fault_sampler);
    stacks_free(session->stacks);
    event_list_free(&session->events);
    free(session);
}
