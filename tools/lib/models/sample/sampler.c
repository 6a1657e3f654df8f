/* In three parts: adding up the samples, measuring what they cannot show, and saying so in notes.
 */
#include "models/sample/sampler.h"

#include <math.h>

#include "base/idmap.h"
#include "core/cpus.h"
#include "core/events/parse.h"
#include "core/perf.h"

/* The kernel splits CPU time into user and system by its tick, a few hundred times a second. */
#define CPU_TIME_WORTH_SPLITTING_NS 20e6
/* A few samples more or fewer are within any interval: Wilson's allows 3.84 where there are none.
 */
#define ALLOWED_SAMPLES 4.0
/* So are up to this many, if they are also fewer than the square root of all samples. */
#define FEW_SAMPLES 16.0
#define TICK_NS 4e6  /* at the usual 250 Hz */
#define DENSE_HZ 334 /* see samples_densely in source.h */

struct listener {
    void (*call)(const struct sample *sample, void *context);
    void *context;
};

struct sampler {
    struct recorder *recorder;
    struct stacks *stacks;
    struct sample_plan plan;
    struct source *source;
    struct profile *profile;
    VECTOR(struct listener) listeners;
    uint64_t ends[UNWIND_END_COUNT];
    uint64_t short_copies; /* of those out of copy, the ones whose copy had room to spare */

    struct idmap unsampled_threads; /* they began during the run, and have no sample yet */
    uint64_t new_threads;           /* how many began in all */
    double left_over;               /* the weight that the samples do not add up to */
};

/* A timer for a whole CPU runs on from one task to the next. */
static bool can_miss(const struct sampler *sampler)
{
    return sampler->plan.period != 1 && !sampler->plan.options.listeners_only &&
           (sampler->plan.by_ptrace ||
            !target_is_system_wide(recorder_target(sampler->recorder)->spec));
}

/* Sees the records of every source, for those that tell what the samples miss. */
static void track_blind_spots(const struct record *record, void *context)
{
    struct sampler *sampler = context;
    if (record->kind == RECORD_FORK && can_miss(sampler)) {
        idmap_put(&sampler->unsampled_threads, record->tid, sampler);
        sampler->new_threads++;
    } else if (record->kind == RECORD_EXIT) {
        idmap_remove(&sampler->unsampled_threads, record->tid);
    } else if (record->kind == RECORD_THROTTLE && record->source == sampler->source) {
        sampler->profile->throttled++;
    } else if (record->kind == RECORD_LOST && record->source == sampler->source) {
        sampler->profile->lost += record->lost.count;
    }
}

void sampler_add(struct sampler *sampler, const struct record *record, stack_id stack,
                 enum unwind_end end)
{
    struct profile *profile = sampler->profile;
    struct sample sample = {
        .time_ns = record->time_ns,
        .pid = record->pid,
        .tid = record->tid,
        .weight = record->sample.weight,
        .stack = stack,
    };
    sampler->ends[end]++;
    sampler->short_copies += end == UNWIND_OUT_OF_COPY && record->sample.stack.memory_ran_out;
    profile->truncated += end != UNWIND_WHOLE;
    profile->start_ns = recorder_result(sampler->recorder)->start_ns;
    if (!sampler->plan.options.listeners_only) {
        const char *thread_name = recorder_thread_name(sampler->recorder, record->tid);
        uint32_t row = profile_add(profile, &sample, thread_name);
        if (idmap_remove(&sampler->unsampled_threads,
                         record->tid)) /* a new thread's first sample */
            profile_add_unsampled(profile, row, (double)sample.weight);
    }
    vector_each (listener, &sampler->listeners)
        listener->call(&sample, listener->context);
}

struct sampler *sampler_for_source(struct recorder *recorder, struct stacks *stacks,
                                   const struct sample_plan *plan, struct source *source)
{
    const struct sampler_options *options = &plan->options;
    const struct event *event = plan->events.events.items;
    struct sampler *sampler = xmalloc(sizeof *sampler);
    *sampler =
        (struct sampler){.recorder = recorder, .stacks = stacks, .plan = *plan, .source = source};
    source->samples_densely = plan->stream.capture >= CAPTURE_MEMORY && plan->rate_hz >= DENSE_HZ;
    recorder_add_sink(recorder, track_blind_spots, sampler);
    if (options->on_sample)
        sampler_add_listener(sampler, options->on_sample, options->context);

    struct profile *profile = sampler->profile = profile_new(stacks_table(stacks));
    profile->source = sampler->source->name;
    profile->event = event->name;
    profile->weight_is_time = event_is_clock(event);
    profile->period = sampler->plan.period;
    profile->rate_hz = sampler->plan.rate_hz;
    profile->notes = recorder_notes(recorder);
    return sampler;
}

static void unwind_and_add(const struct record *record, void *context)
{
    struct sampler *sampler = context;
    if (record->kind != RECORD_SAMPLE || record->source != sampler->source)
        return;
    enum unwind_end end;
    stack_id stack = stacks_intern(sampler->stacks, record, &end);
    sampler_add(sampler, record, stack, end);
}

struct sampler *sampler_new(struct recorder *recorder, struct stacks *stacks,
                            const struct sampler_options *options, struct error *error)
{
    struct sample_plan plan;
    if (sample_plan_make(&plan, options, recorder_target(recorder)->spec, error) < 0)
        return NULL;
    struct source *source = plan.by_ptrace ? ptrace_source_add(recorder, &plan.ptrace)
                                           : perf_stream_add(recorder, &plan.stream);
    struct sampler *sampler = sampler_for_source(recorder, stacks, &plan, source);
    recorder_add_sink(recorder, unwind_and_add, sampler);
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    profile_free(sampler->profile);
    event_list_free(&sampler->plan.events);
    vector_free(&sampler->listeners);
    idmap_free(&sampler->unsampled_threads, NULL);
    free(sampler);
}

void sampler_add_listener(struct sampler *sampler, void (*listener)(const struct sample *, void *),
                          void *context)
{
    vector_push(&sampler->listeners, (struct listener){listener, context});
}

const struct event *sampler_event(const struct sampler *sampler)
{
    return sampler->plan.events.events.items;
}

const struct source *sampler_source(const struct sampler *sampler)
{
    return sampler->source;
}

void sampler_pause(struct sampler *sampler, bool paused)
{
    sampler->source->operations->pause(sampler->source, paused);
}

struct profile *sampler_profile(struct sampler *sampler)
{
    return sampler->profile;
}

/* Unsampled time: how much of a program its samples cannot show.
 *
 * Each new thread or process gets a timer of its own, which starts at a whole period. So it has no
 * sample in its first period, and tasks that do the same work are all sampled at the same points of
 * it. More samples do not reduce that error. Only a timer for a whole CPU would start at a random
 * point, and that needs privilege.
 *
 * The error has a bound. A step of a task gets at most one sample more or fewer than its length
 * deserves, and what a task does after its last sample is in no sample at all. So no share is wrong
 * by more than one period for each new task, plus the CPU time that the samples do not add up to.
 * That sum is the unsampled weight, by which every interval is widened. */

/* What the samples would add up to if they missed nothing, or 0 if that is not known. */
static double whole_weight(const struct sampler *sampler)
{
    const struct run *run = recorder_result(sampler->recorder);
    const struct event *event = sampler_event(sampler);
    double cpu_ns = run->cpu_time_known ? (double)(run->user_ns + run->system_ns) : 0;
    if (sampler->plan.by_ptrace)
        return cpu_ns;
    double count = (double)perf_stream_count(sampler->source);
    if (!event_is_clock(event) || cpu_ns == 0)
        return count;
    /* A clock counts in both modes, even where it may take samples in only one. */
    bool with_kernel = perf_kernel_allowed() && !event->attr.exclude_kernel;
    if (with_kernel && !event->attr.exclude_user)
        return count;
    /* The kernel samples the mode at its ticks. Three standard errors of that are not missing. */
    double seen = (double)(with_kernel ? run->system_ns : run->user_ns) / cpu_ns;
    return count * seen - 3 * TICK_NS * sqrt(1 + seen * (1 - seen) * count / TICK_NS);
}

/* A thread has a timer on each CPU, and each can end with up to a period left over. Any more has
 * another cause, such as a host that took the CPU away. */
static double left_over(const struct sampler *sampler, double period)
{
    const struct profile *profile = sampler->profile;
    double taken = (double)profile->total.weight + (double)profile->lost * period;
    double missing = fmax(0, whole_weight(sampler) - taken);
    if (sampler->plan.by_ptrace)
        return missing;
    size_t threads = recorder_target(sampler->recorder)->threads.ids.count + sampler->new_threads;
    return fmin(missing, period * (double)threads * (double)cpus_online()->ids.count);
}

static void add_unsampled(struct sampler *sampler)
{
    struct profile *profile = sampler->profile;
    double period = (double)sampler->plan.period;
    if (period == 0 && profile->total.weight)
        period = profile->squared_weights / (double)profile->total.weight;
    if (period == 0 || !can_miss(sampler))
        return;
    sampler->left_over = left_over(sampler, period);
    profile_spread_unsampled(profile, sampler->left_over);
    double few = fmin(FEW_SAMPLES, sqrt(profile_effective_samples(profile)));
    if (profile->total.unsampled > period * fmax(ALLOWED_SAMPLES, few))
        return;
    vector_each (row, &profile->rows)
        row->amount.unsampled = 0;
    profile->total.unsampled = 0;
}

static const char *topic_of(const struct sampler *sampler)
{
    return sampler->profile->weight_is_time ? "cpu" : NULL;
}

/* Without this, 30% of what was seen could be mistaken for 30% of the program. */
static void note_hidden_kernel(const struct sampler *sampler, struct notes *notes)
{
    const struct event *event = sampler->plan.events.events.items;
    const struct run *run = recorder_result(sampler->recorder);
    if (perf_kernel_allowed() && !event->attr.exclude_kernel)
        return;
    const char *why =
        event->attr.exclude_kernel ? "the event asks for user mode" : perf_restriction();
    double cpu_ns = (double)(run->user_ns + run->system_ns);
    if (run->cpu_time_known && cpu_ns >= CPU_TIME_WORTH_SPLITTING_NS)
        notes_add_on(notes, topic_of(sampler),
                     "Not seen: the kernel, where %.0f%% of the CPU time went (%s). Shares are of "
                     "user mode alone.",
                     100 * (double)run->system_ns / cpu_ns, why);
    else
        notes_add_on(notes, topic_of(sampler),
                     "Not seen: the kernel (%s). Shares are of user mode alone.", why);
}

static void note_ptrace(const struct sampler *sampler, struct notes *notes)
{
    notes_add_on(notes, topic_of(sampler),
                 "Sampled on the CPU clock with ptrace, not perf_event (%s): each sample stops its "
                 "thread for some tens of microseconds.",
                 perf_user_allowed() ? "--source asked for it" : perf_restriction());
    notes_add_on(notes, topic_of(sampler),
                 "Not seen: kernel stacks (a system call's time goes to its caller), and threads "
                 "that live for only a few milliseconds.");
    if (sampler->plan.options.call_graph == CALL_GRAPH_FRAME_POINTERS)
        notes_add_on(notes, topic_of(sampler),
                     "--call-graph fp needs perf_event, so copies of the stack were unwound.");
}

static void note_unsampled(const struct sampler *sampler, struct notes *notes)
{
    const struct profile *profile = sampler->profile;
    if (profile->total.unsampled <= 0 || profile_bias(profile) < NOTABLE_BIAS ||
        sampler->plan.options.period_built_in)
        return;
    const char *remedy = sampler->plan.by_ptrace ? "`cst doctor` says how to get perf_event"
                         : sampler->plan.options.period
                             ? "`cst sample` with a smaller -c narrows them"
                             : "`cst sample` with a higher -F narrows them";
    double whole = (double)profile->total.weight + sampler->left_over;
    double covered = floor(100 * fmax(0, 1 - profile->total.unsampled / whole));
    notes_add_on(notes, topic_of(sampler),
                 "The samples cover %s%.0f%% of the %s %s, since %s. A function may be missing, "
                 "and the intervals are wider to allow for that. %s.",
                 covered < 90 ? "only " : "", covered,
                 profile_weight_text(profile, round(whole)).text,
                 profile->weight_is_time ? "of CPU time" : profile->event,
                 sampler->plan.by_ptrace
                     ? "ptrace misses brief threads and processes, and falls behind when cst "
                       "itself waits for a CPU"
                     : "a new thread or process gets none in its first period",
                 remedy);
}

/* A program that runs in lockstep with the period makes the samples agree with one another, so no
 * margin of error reveals it. */
static void note_exact_period(const struct sampler *sampler, struct notes *notes)
{
    const struct sampler_options *options = &sampler->plan.options;
    if (sampler->plan.by_ptrace || sampler->plan.period == 1 || options->period_built_in)
        return;
    if (options->period || options->no_jitter)
        notes_add_on(notes, topic_of(sampler),
                     "Exact period: work that repeats in step with it is always caught at the same "
                     "point. To check, run again %s.",
                     options->period ? "with another -c, such as a prime" : "without --no-jitter");
}

static void note_losses(const struct sampler *sampler, struct notes *notes)
{
    const struct profile *profile = sampler->profile;
    if (profile->lost)
        notes_add_on(
            notes, topic_of(sampler),
            "Lost: %s sample%s, because a ring buffer was full. The rest may not be typical; "
            "sample less often (-F, -c).",
            with_commas(profile->lost).text, plural(profile->lost));
    if (profile->throttled)
        notes_add_on(notes, topic_of(sampler),
                     "The kernel throttled sampling %s time%s, so busy intervals have too few "
                     "samples; sample less often (-F, -c).",
                     with_commas(profile->throttled).text, plural(profile->throttled));
}

static void note_truncation(const struct sampler *sampler, struct notes *notes)
{
    uint64_t too_deep = sampler->ends[UNWIND_OUT_OF_COPY] - sampler->short_copies;
    uint64_t unclear = sampler->ends[UNWIND_NO_WAY] + sampler->ends[UNWIND_NEEDS_REGISTER];
    bool by_ptrace = sampler->plan.by_ptrace;
    uint32_t copied =
        by_ptrace ? sampler->plan.ptrace.stack_bytes : perf_stream_stack_bytes(sampler->source);
    if (!by_ptrace && sampler->plan.options.call_graph == CALL_GRAPH_FRAME_POINTERS)
        notes_add_on(notes, topic_of(sampler),
                     "Not seen: the callers of code without frame pointers (--call-graph fp).");
    if (too_deep && !copied)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, deeper than the kernel walks. Try --call-graph dwarf.",
                     with_commas(too_deep).text, plural(too_deep));
    else if (too_deep)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, reaching past the %s bytes that could be copied. %s",
                     with_commas(too_deep).text, plural(too_deep), with_commas(copied).text,
                     copied < STACK_BYTES_MAX ? "Try --stack-size 65528."
                     : by_ptrace              ? "That is the most that --stack-size allows."
                     : sampler->plan.is_java && sampler->profile->weight_is_time
                         ? "That is the kernel's limit; --source fallback copies more."
                         : "That is the most that --stack-size allows; code built with "
                           "-fno-omit-frame-pointer can be followed further with --call-graph fp.");
    if (sampler->short_copies)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, where the copy stopped early, at a page that was "
                     "untouched, swapped out or not mapped. A larger copy would not help%s.",
                     with_commas(sampler->short_copies).text, plural(sampler->short_copies),
                     sampler->profile->weight_is_time
                         ? "; --source fallback reads every page that is mapped"
                         : "");
    uint64_t in_handlers = sampler->ends[UNWIND_OTHER_STACK];
    if (in_handlers)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, at a signal handler that runs on a stack of its own "
                     "(sigaltstack). The callers of the interrupted code are on the other stack.",
                     with_commas(in_handlers).text, plural(in_handlers));
    if (unclear)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, at code that has no unwinding rules or frame pointer.",
                     with_commas(unclear).text, plural(unclear));
}

static void add_notes(const struct sampler *sampler)
{
    struct notes *notes = recorder_notes(sampler->recorder);
    if (sampler->plan.by_ptrace)
        note_ptrace(sampler, notes);
    else if (!sampler->plan.options.kernel_accounted_for)
        note_hidden_kernel(sampler, notes);
    note_exact_period(sampler, notes);
    note_unsampled(sampler, notes);
    note_losses(sampler, notes);
    note_truncation(sampler, notes);
}

struct profile *sampler_finish(struct sampler *sampler)
{
    struct profile *profile = sampler->profile;
    const struct run *run = recorder_result(sampler->recorder);
    profile->start_ns = run->start_ns;
    profile->end_ns = run->end_ns;
    profile->start_wall_ns = run->start_wall_ns;
    stacks_name_all(sampler->stacks);
    add_unsampled(sampler);
    add_notes(sampler);
    return profile;
}
