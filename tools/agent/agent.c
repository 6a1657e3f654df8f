#include "agent/agent.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

#include "agent/labelling.h"
#include "base/clock.h"
#include "core/cpus.h"
#include "core/perf.h"
#include "recorder/perf/stream.h"
#include "recorder/source.h"
#include "recorder/target/system_wide.h"

/* When to sample: for `length_ns` in each cycle of `every_ns`.
 *
 * Each cycle's window begins at a uniformly random offset, and what would reach past the cycle's
 * end wraps round to its beginning. So every moment is watched with the same chance, length/every.
 * A window that had to fit whole would seldom see a job that runs on the minute.
 *
 * On a busy machine the caller wakes late. So a window grants time, which is spent while sampling
 * is really on: one that opens late stays open later, and an overrun comes off the next. */

struct windows {
    uint64_t every_ns, length_ns; /* 0: one window without end */
    unsigned short seed[3];

    /* These start as zeroes. */
    uint64_t cycle_end_ns, offset_ns;
    uint64_t next_ns, next_length_ns; /* the window, or wrapped part of one, that is granted next */
    uint64_t asked_ns;
    uint64_t spent_ns, overrun_ns; /* in all */
    int64_t granted_ns;            /* and not yet spent */
};

/* After a longer hold-up, such as SIGSTOP, making up for it would distort what follows. */
#define CARRIED_MAX_NS NS_PER_S

static void plan_next(struct windows *windows)
{
    uint64_t every_ns = windows->every_ns;
    if (windows->next_ns >= windows->cycle_end_ns - every_ns + windows->offset_ns) {
        windows->next_ns = windows->cycle_end_ns;
        windows->cycle_end_ns += every_ns;
        windows->offset_ns = 1 + (uint64_t)(erand48(windows->seed) * (double)(every_ns - 1));
        if (windows->offset_ns + windows->length_ns > every_ns) {
            windows->next_length_ns = windows->offset_ns + windows->length_ns - every_ns;
            return;
        }
    }
    windows->next_ns = windows->cycle_end_ns - every_ns + windows->offset_ns;
    windows->next_length_ns = MIN(windows->length_ns, every_ns - windows->offset_ns);
}

/* The first cycle is under way already, and what is past of it grants nothing. */
static void begin(struct windows *windows, uint64_t now_ns)
{
    windows->next_ns = windows->cycle_end_ns = now_ns - now_ns % windows->every_ns;
    for (plan_next(windows); windows->next_ns <= now_ns; plan_next(windows))
        windows->granted_ns +=
            (int64_t)(MAX(windows->next_ns + windows->next_length_ns, now_ns) - now_ns);
}

static void spend(struct windows *windows, uint64_t open_ns)
{
    windows->spent_ns += open_ns;
    windows->granted_ns -= (int64_t)open_ns;
    if (windows->granted_ns < 0)
        windows->overrun_ns += (uint64_t)-windows->granted_ns;
}

/* Whether the caller comes so late that the scheduler, more than chance, decides what is seen. */
static bool windows_are_blurred(const struct windows *windows)
{
    return windows->overrun_ns > windows->spent_ns / 5;
}

/* Whether to sample from `now_ns`, which never goes back, and when to ask again. */
static bool windows_open_at(struct windows *windows, uint64_t now_ns, uint64_t *until_ns)
{
    *until_ns = UINT64_MAX;
    if (windows->length_ns == windows->every_ns)
        return true;
    if (!windows->asked_ns)
        begin(windows, now_ns);
    else if (windows->granted_ns > 0)
        spend(windows, now_ns - windows->asked_ns);
    windows->asked_ns = now_ns;
    for (; windows->next_ns <= now_ns; plan_next(windows))
        windows->granted_ns += (int64_t)windows->next_length_ns;
    int64_t most_ns = (int64_t)(windows->length_ns + CARRIED_MAX_NS);
    windows->granted_ns = MIN(MAX(windows->granted_ns, -(int64_t)CARRIED_MAX_NS), most_ns);
    bool open = windows->granted_ns > 0;
    *until_ns = open ? now_ns + (uint64_t)windows->granted_ns : windows->next_ns;
    return open;
}

/* What time seen inside windows stands for. */
static uint64_t windows_scale(const struct windows *windows, uint64_t seen_ns)
{
    if (!windows->every_ns)
        return seen_ns;
    return (uint64_t)((double)seen_ns * (double)windows->every_ns / (double)windows->length_ns);
}

/* The CPU time that no sample can stand for.
 *
 * When processes are watched, each thread has a timer of its own on each CPU, and what is left on
 * those when the thread ends is never sampled. At 20 samples a second, a script whose steps take
 * 10 ms each would hardly show. Nor, without privilege, would time in the kernel. But the same
 * events also count all the time, so the difference can be booked, under a name that says so.
 *
 * A machine or a cgroup has one timer for each CPU, and needs none of this. */

/* Fill in the first three members; the rest starts as zeroes. */
struct unsampled_time {
    const struct source *source; /* a perf stream, or NULL if there is nothing to compare with */
    uint64_t period_ns;
    bool kernel_hidden;

    uint64_t count_ns;  /* as last read */
    int64_t owed_ns;    /* counted, and not yet stood for */
    uint64_t allowance; /* the most periods that ended threads can have taken with them */
};

/* Reads the count. What it has grown by is owed if it was `watched`. */
static void unsampled_time_read(struct unsampled_time *unsampled_time, bool watched)
{
    if (!unsampled_time->source)
        return;
    uint64_t count_ns = perf_stream_count(unsampled_time->source);
    if (watched)
        unsampled_time->owed_ns += (int64_t)(count_ns - unsampled_time->count_ns);
    unsampled_time->count_ns = count_ns;
}

/* Samples that were taken or lost. */
static void unsampled_time_pay(struct unsampled_time *unsampled_time, uint64_t samples)
{
    if (unsampled_time->source)
        unsampled_time->owed_ns -= (int64_t)(samples * unsampled_time->period_ns);
}

static void unsampled_time_thread_ended(struct unsampled_time *unsampled_time)
{
    unsampled_time->allowance += cpus_online()->ids.count;
}

/* How many periods to book now, under the frame `*label`.
 * Living threads are part of the way to a sample too. The allowance leaves that time to them; if
 * some is booked all the same, their samples pay for it later, and the total stays right. */
static uint64_t unsampled_time_settle(struct unsampled_time *unsampled_time, const char **label)
{
    *label = unsampled_time->kernel_hidden ? "[kernel or brief threads]" : "[brief threads]";
    if (unsampled_time->owed_ns <= 0)
        return 0;
    uint64_t periods = (uint64_t)unsampled_time->owed_ns / unsampled_time->period_ns;
    if (!unsampled_time->kernel_hidden)
        periods = MIN(periods, unsampled_time->allowance);
    unsampled_time->allowance -= MIN(periods, unsampled_time->allowance);
    unsampled_time_pay(unsampled_time, periods);
    return periods;
}

/* The run: samples are added to a batch, which is exported at each interval. */

/* The run's tables are emptied this often, or sooner if they have grown by so much. */
#define RENEW_NS (600 * NS_PER_S)
#define TIDY_NS (10 * NS_PER_S)
/* The wall clock is taken to have been set if it is this far from where it should be. */
#define CLOCK_STEP_NS NS_PER_S

enum {
    RENEW_MODULES = 64,
    RENEW_FRAMES = 20000,
    RENEW_STACKS = 100000,
    NOTES_MAX = 50,
    /* The loop wakes when a ring is partly full, so large rings mean few wakings. */
    ALL_RINGS_BYTES = 8 << 20,
    RING_BYTES_MIN = 512 << 10,
    RING_BYTES_MAX = 4 << 20
};

struct agent {
    struct agent_options options;
    struct recorder *recorder;
    struct stacks *stacks;
    struct sampler *sampler;
    struct services services;
    struct unsampled_time unsampled_time;
    struct agent_totals totals;

    struct windows windows;
    bool watching;
    uint64_t wall_offset_ns; /* of the wall clock, at the start */

    struct batch *batch;
    uint64_t batch_start_ns, batch_due_ns;
    uint64_t tidy_ns, renew_ns;
    size_t modules_kept, notes_said;
};

static void add_row(struct agent *agent, struct profile_row row, uint64_t samples)
{
    uint64_t period_ns = sampler_profile(agent->sampler)->period;
    row.amount = (struct amount){.samples = samples,
                                 .weight = samples * windows_scale(&agent->windows, period_ns)};
    profile_add_amount(agent->batch->profile, row, 0, 0);
}

static void take_sample(const struct sample *sample, void *context)
{
    struct agent *agent = context;
    if (!agent->watching) /* exec turns a command's events on, whatever the windows say */
        return;
    struct stack_table *table = agent->batch->profile->table;
    const char *thread = recorder_thread_name(agent->recorder, sample->tid);
    struct services *services = agent->options.finds_services ? &agent->services : NULL;
    struct profile_row row = {.thread = stack_table_add_string(table, *thread ? thread : UNNAMED),
                              .stack = batch_copy_stack(agent->batch, agent->stacks, sample->stack),
                              .labels =
                                  labelling_of_sample(table, agent->stacks, services, sample)};
    add_row(agent, row, 1);
    unsampled_time_pay(&agent->unsampled_time, 1);
}

static void take_record(const struct record *record, void *context)
{
    struct agent *agent = context;
    if (record->kind == RECORD_FORK && agent->options.finds_services) {
        services_observe(&agent->services, record);
    } else if (record->kind == RECORD_EXIT) {
        unsampled_time_thread_ended(&agent->unsampled_time);
    } else if (record->kind == RECORD_LOST && record->source == sampler_source(agent->sampler)) {
        agent->batch->profile->lost += record->lost.count;
        unsampled_time_pay(&agent->unsampled_time, record->lost.count);
    }
}

static void say_notes(struct agent *agent)
{
    struct notes *notes = recorder_notes(agent->recorder);
    if (windows_are_blurred(&agent->windows))
        notes_add(notes, "The agent waits for a CPU so long that its windows are not at random "
                         "times, and CPU time may be far off. Make them longer (--for).");
    if (sampler_profile(agent->sampler)->throttled)
        notes_add(notes, "The kernel throttled sampling, so busy intervals have too few samples; "
                         "sample less often (-F).");
    scopes_note_exhaustion(notes);
    while (notes->lines.count > NOTES_MAX)
        free(notes->lines.items[--notes->lines.count]);
    while (agent->notes_said < notes->lines.count)
        agent->options.say(notes->lines.items[agent->notes_said++], NULL);
}

/* Uploads end at multiples of their length, as the store's buckets do. */
static void begin_batch(struct agent *agent, uint64_t now_ns, uint64_t start_wall_ns)
{
    uint64_t length_ns = agent->options.upload_ns, wall_ns = clock_wall_ns();
    struct batch *batch = agent->batch = batch_new(sampler_profile(agent->sampler));
    batch->start_wall_ns = start_wall_ns;
    batch->end_wall_ns = (MAX(start_wall_ns, wall_ns) / length_ns + 1) * length_ns;
    agent->batch_start_ns = now_ns;
    agent->batch_due_ns = clock_now_ns() + (batch->end_wall_ns - wall_ns);
}

static void book_unsampled_time(struct agent *agent)
{
    const char *label;
    uint64_t periods = unsampled_time_settle(&agent->unsampled_time, &label);
    if (!periods)
        return;
    struct stack_table *table = agent->batch->profile->table;
    stack_id stack = stack_table_push(table, EMPTY_STACK, stack_table_add_label(table, label));
    add_row(agent, (struct profile_row){.stack = stack}, periods);
    agent->totals.inferred += periods;
}

static bool are_close(uint64_t a_ns, uint64_t b_ns)
{
    return MAX(a_ns, b_ns) - MIN(a_ns, b_ns) < CLOCK_STEP_NS;
}

/* Returns when it ended, by the wall clock. */
static uint64_t send_batch(struct agent *agent, uint64_t now_ns)
{
    struct batch *batch = agent->batch;
    struct profile *profile = batch->profile;
    uint64_t wall_ns = clock_wall_ns(), length_ns = now_ns - agent->batch_start_ns;
    if (now_ns < agent->batch_due_ns || !are_close(batch->end_wall_ns, wall_ns))
        batch->end_wall_ns = wall_ns;
    if (batch->end_wall_ns <= batch->start_wall_ns ||
        !are_close(batch->start_wall_ns + length_ns, batch->end_wall_ns))
        batch->start_wall_ns = batch->end_wall_ns - length_ns;
    book_unsampled_time(agent);
    profile->period = windows_scale(&agent->windows, profile->period);
    profile->rate_hz = (double)NS_PER_S / (double)profile->period;
    profile->start_wall_ns = batch->start_wall_ns;
    profile->end_ns = batch->end_wall_ns - batch->start_wall_ns;
    agent->totals.samples += profile->total.samples;
    agent->totals.cpu_ns += profile->total.weight;
    agent->totals.lost += profile->lost;
    agent->totals.uploads++;

    uint64_t end_wall_ns = batch->end_wall_ns;
    batch_forget_ids(batch);
    agent->batch = NULL;
    agent->options.exporter->put(agent->options.exporter, batch);
    return end_wall_ns;
}

/* This is what keeps memory and descriptors flat while programs and stacks come and go. */
static void tidy(struct agent *agent, uint64_t now_ns)
{
    const struct stack_table *table = stacks_table(agent->stacks);
    agent->tidy_ns = now_ns + TIDY_NS + CLOCK_STEP_NS;
    services_forget(&agent->services);
    if (system_wide_group_is_gone(
            recorder_target(agent->recorder))) { /* it would seem idle for ever */
        notes_add(recorder_notes(agent->recorder), "The cgroup was removed, which ends the run.");
        recorder_stop(agent->recorder);
    }
    say_notes(agent);
    if (now_ns < agent->renew_ns && table->modules.count < agent->modules_kept + RENEW_MODULES &&
        intern_count(&table->frames) < RENEW_FRAMES && intern_count(&table->stacks) < RENEW_STACKS)
        return;
    stacks_renew(agent->stacks);
    batch_forget_ids(agent->batch);
    malloc_trim(0);
    agent->modules_kept = table->modules.count;
    agent->renew_ns = now_ns + RENEW_NS;
}

/* At each end of a window and of an upload. All records so far belong to what is ending. */
static void on_alarm(uint64_t now_ns, void *context)
{
    struct agent *agent = context;
    uint64_t change_ns;
    bool open = windows_open_at(&agent->windows, now_ns + agent->wall_offset_ns, &change_ns);
    if (!open)
        sampler_pause(agent->sampler, true);
    unsampled_time_read(&agent->unsampled_time, agent->watching);
    recorder_catch_up(agent->recorder);
    if (open && !agent->watching)
        sampler_pause(agent->sampler, false);
    agent->watching = open;

    bool due = now_ns >= agent->batch_due_ns;
    if (due)
        begin_batch(agent, now_ns, send_batch(agent, now_ns));
    if (due || now_ns >= agent->tidy_ns)
        tidy(agent, now_ns);
    uint64_t next_ns = MIN(agent->batch_due_ns, change_ns - agent->wall_offset_ns);
    recorder_set_alarm(agent->recorder, MIN(next_ns, agent->tidy_ns), on_alarm, agent);
}

static void on_start(void *context)
{
    struct agent *agent = context;
    const struct run *run = recorder_result(agent->recorder);
    uint64_t until_ns;
    agent->wall_offset_ns = run->start_wall_ns - run->start_ns;
    agent->watching = windows_open_at(&agent->windows, run->start_wall_ns, &until_ns);
    agent->tidy_ns = run->start_ns + TIDY_NS;
    agent->renew_ns = run->start_ns + RENEW_NS;
    begin_batch(agent, run->start_ns, run->start_wall_ns);
    say_notes(agent);
    recorder_set_alarm(agent->recorder, run->start_ns, on_alarm, agent);
}

static void plan_for_blind_spots(struct agent *agent)
{
    const struct target_spec *target = recorder_target(agent->recorder)->spec;
    struct notes *notes = recorder_notes(agent->recorder);
    if (!target_uses_perf(target)) {
        notes_add(notes,
                  "Sampled with ptrace, not perf_event (%s), at a far higher cost. Not seen: "
                  "kernel stacks, and threads that live for less than about a tenth of a second.",
                  perf_user_allowed() ? "--source asked for it" : perf_restriction());
    } else if (!target_is_system_wide(target)) {
        agent->unsampled_time =
            (struct unsampled_time){.source = sampler_source(agent->sampler),
                                    .period_ns = sampler_profile(agent->sampler)->period,
                                    .kernel_hidden = !perf_kernel_allowed()};
        if (agent->unsampled_time.kernel_hidden)
            notes_add(
                notes,
                "Not seen: kernel stacks (%s). Their time is under [kernel or brief threads].",
                perf_restriction());
    }
}

struct agent *agent_new(struct recorder *recorder, const struct agent_options *options,
                        struct error *error)
{
    struct agent *agent = xcalloc(1, sizeof *agent);
    *agent =
        (struct agent){.options = *options,
                       .recorder = recorder,
                       .stacks = stacks_new(recorder),
                       .windows = {.every_ns = options->every_ns, .length_ns = options->for_ns}};
    if (getrandom(agent->windows.seed, sizeof agent->windows.seed, GRND_NONBLOCK) < 0)
        agent->windows.seed[2] = (unsigned short)clock_now_ns(); /* early in the boot */
    recorder_relax(recorder);
    stacks_stay_light(agent->stacks,
                      target_uses_perf(recorder_target(recorder)->spec) && perf_kernel_allowed());
    size_t ring_bytes = ALL_RINGS_BYTES / cpus_online()->ids.count;
    struct sampler_options sampling = {.event = "cpu-clock",
                                       .frequency_hz = options->frequency_hz,
                                       .stack_bytes = options->stack_bytes,
                                       .ring_bytes =
                                           MIN(MAX(ring_bytes, RING_BYTES_MIN), RING_BYTES_MAX),
                                       .listeners_only = true,
                                       .on_sample = take_sample,
                                       .context = agent};
    if (!(agent->sampler = sampler_new(recorder, agent->stacks, &sampling, error))) {
        agent_free(agent);
        return NULL;
    }
    plan_for_blind_spots(agent);
    recorder_add_sink(recorder, take_record, agent);
    recorder_on_start(recorder, on_start, agent);
    return agent;
}

struct agent_totals agent_finish(struct agent *agent)
{
    unsampled_time_read(&agent->unsampled_time, agent->watching);
    send_batch(agent, clock_now_ns());
    say_notes(agent);
    agent->totals.truncated = sampler_profile(agent->sampler)->truncated;
    agent->totals.source = sampler_profile(agent->sampler)->source;
    return agent->totals;
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    batch_free(agent->batch);
    services_forget(&agent->services);
    sampler_free(agent->sampler);
    stacks_free(agent->stacks);
    free(agent);
}
