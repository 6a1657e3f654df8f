#include "stacks/sampler.h"

#include "base/clock.h"
#include "core/perf.h"
#include "recorder/ptrace_source.h"
#include "stacks/sample_plan.h"

enum {
    RING_BYTES = 8 << 20,
    CHAIN_RING_BYTES = 1 << 20, /* will do when no stack is copied */
    UNTIMED_EVENT_HZ = 10000    /* what to make room for when the rate is the program's choice */
};

/* The kernel splits CPU time into user and system by its tick, a few hundred times a second. */
#define CPU_TIME_WORTH_SPLITTING_NS 20e6

struct listener {
    void (*call)(const struct sample *sample, void *context);
    void *context;
};

struct sampler {
    struct recorder *recorder;
    struct stacks *stacks;
    struct sampler_options options;
    struct sample_plan plan;
    struct source *source;
    struct profile *profile;
    VECTOR(struct listener) listeners;
    uint64_t ends[UNWIND_END_COUNT];
};

static void take_record(const struct record *record, void *context)
{
    struct sampler *sampler = context;
    struct profile *profile = sampler->profile;
    if (record->source != sampler->source)
        return;
    profile->throttled += record->kind == RECORD_THROTTLE;
    if (record->kind == RECORD_LOST)
        profile->lost += record->lost.count;
    if (record->kind != RECORD_SAMPLE)
        return;

    enum unwind_end end;
    struct sample sample = {
        .time_ns = record->time_ns,
        .pid = record->pid,
        .tid = record->tid,
        .weight = record->sample.weight,
        .stack = stacks_intern(sampler->stacks, record, &end),
    };
    sampler->ends[end]++;
    profile->truncated += end != UNWIND_WHOLE;
    profile->start_ns = recorder_result(sampler->recorder)->start_ns;
    if (!sampler->options.listeners_only)
        profile_add(profile, &sample, recorder_thread_name(sampler->recorder, record->tid));
    vector_each (listener, &sampler->listeners)
        listener->call(&sample, listener->context);
}

static struct source *add_perf_source(const struct sampler *sampler)
{
    const struct sampler_options *options = &sampler->options;
    const struct event *event = sampler->plan.events.events.items;
    static const enum stack_capture captures[] = {
        [CALL_GRAPH_AUTO] = CAPTURE_BOTH,
        [CALL_GRAPH_FRAME_POINTERS] = CAPTURE_FRAME_POINTERS,
        [CALL_GRAPH_DWARF] = CAPTURE_MEMORY,
        [CALL_GRAPH_NONE] = CAPTURE_NO_STACK,
    };
    bool copies = options->call_graph == CALL_GRAPH_AUTO || options->call_graph == CALL_GRAPH_DWARF;
    struct perf_stream_options stream = {
        .events = event,
        .event_count = 1,
        .period = sampler->plan.period,
        .frequency_hz = (uint64_t)sampler->plan.rate_hz,
        .capture = captures[options->call_graph],
        .stack_bytes = options->stack_bytes,
        .expected_hz = (uint64_t)sampler->plan.rate_hz ?: UNTIMED_EVENT_HZ,
        .ring_bytes = options->ring_bytes
                          ?: copies ? RING_BYTES
                                    : CHAIN_RING_BYTES,
    };
    return perf_stream_add(sampler->recorder, &stream);
}

static uint32_t ptrace_stack_bytes(const struct sampler_options *options)
{
    return options->call_graph == CALL_GRAPH_NONE ? 0 : options->stack_bytes ?: STACK_BYTES_MAX;
}

static struct source *add_ptrace_source(const struct sampler *sampler)
{
    struct ptrace_source_options options = {.event = sampler->plan.events.events.items,
                                            .period_ns = sampler->plan.period,
                                            .stack_bytes = ptrace_stack_bytes(&sampler->options)};
    return ptrace_source_add(sampler->recorder, &options);
}

struct sampler *sampler_new(struct recorder *recorder, struct stacks *stacks,
                            const struct sampler_options *options, struct error *error)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    *sampler = (struct sampler){.recorder = recorder, .stacks = stacks, .options = *options};
    bool by_perf = target_uses_perf(recorder_target(recorder)->spec);
    if ((by_perf ? sample_plan_make(&sampler->plan, options, recorder_notes(recorder), error)
                 : sample_plan_make_for_ptrace(&sampler->plan, options, error)) < 0) {
        sampler_free(sampler);
        return NULL;
    }
    const struct event *event = sampler->plan.events.events.items;
    sampler->source = by_perf ? add_perf_source(sampler) : add_ptrace_source(sampler);
    recorder_add_sink(recorder, take_record, sampler);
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

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    profile_free(sampler->profile);
    event_list_free(&sampler->plan.events);
    vector_free(&sampler->listeners);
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

void sampler_rest(struct sampler *sampler, bool resting)
{
    sampler->source->operations->rest(sampler->source, resting);
}

struct profile *sampler_profile(struct sampler *sampler)
{
    return sampler->profile;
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
    if (sampler->options.call_graph == CALL_GRAPH_FRAME_POINTERS)
        notes_add_on(notes, topic_of(sampler),
                     "--call-graph fp needs perf_event, so copies of the stack were unwound.");
}

/* Each new thread or process must run for a whole period before its first sample, so a program
 * made of brief ones can use a whole CPU and get next to none. */
static void note_shortfall(const struct sampler *sampler, struct notes *notes)
{
    const struct profile *profile = sampler->profile;
    const struct run *run = recorder_result(sampler->recorder);
    bool with_kernel =
        sampler->plan.by_ptrace ||
        (perf_kernel_allowed() && !sampler->plan.events.events.items->attr.exclude_kernel);
    double cpu_ns = (double)(run->user_ns + (with_kernel ? run->system_ns : 0));
    double expected = cpu_ns / NS_PER_S * profile->rate_hz;
    double taken = (double)(profile->total.samples + profile->lost);
    if (profile->weight_is_time && !profile->throttled &&
        cpu_ns >= 5 * CPU_TIME_WORTH_SPLITTING_NS && expected >= 20 && taken < 0.7 * expected)
        notes_add_on(
            notes, topic_of(sampler), "The samples cover only %.0f%% of the %s of CPU time. %s",
            100 * taken / expected, duration_text((uint64_t)cpu_ns).text,
            sampler->plan.by_ptrace ? "ptrace misses brief threads and processes, and falls "
                                      "behind when cst itself waits for a CPU."
                                    : "A thread or process that runs for less than one "
                                      "period gets none: try a higher -F.");
}

/* No margin of error shows lockstep: it makes the samples agree with one another. */
static void note_exact_period(const struct sampler *sampler, struct notes *notes)
{
    const struct sampler_options *options = &sampler->options;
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
                     "The kernel throttled sampling %s time%s, so busy stretches have too few "
                     "samples; sample less often (-F, -c).",
                     with_commas(profile->throttled).text, plural(profile->throttled));
}

static void note_truncation(const struct sampler *sampler, struct notes *notes)
{
    uint64_t too_deep = sampler->ends[UNWIND_OUT_OF_COPY];
    uint64_t unclear = sampler->ends[UNWIND_NO_WAY] + sampler->ends[UNWIND_NEEDS_REGISTER];
    bool by_ptrace = sampler->plan.by_ptrace;
    uint32_t copied = by_ptrace ? ptrace_stack_bytes(&sampler->options)
                                : perf_stream_stack_bytes(sampler->source);
    if (!by_ptrace && sampler->options.call_graph == CALL_GRAPH_FRAME_POINTERS)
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
                     : by_ptrace
                         ? "That is the most that --stack-size allows."
                         : "That is the most that --stack-size allows; code built with "
                           "-fno-omit-frame-pointer can be followed further with --call-graph fp.");
    if (unclear)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, at code that has no unwinding rules or frame pointer.",
                     with_commas(unclear).text, plural(unclear));
}

struct profile *sampler_finish(struct sampler *sampler)
{
    struct profile *profile = sampler->profile;
    const struct run *run = recorder_result(sampler->recorder);
    struct notes *notes = recorder_notes(sampler->recorder);
    profile->start_ns = run->start_ns;
    profile->end_ns = run->end_ns;
    profile->start_wall_ns = run->start_wall_ns;
    stacks_name_all(sampler->stacks);
    if (sampler->plan.by_ptrace)
        note_ptrace(sampler, notes);
    else if (!sampler->options.kernel_accounted_for)
        note_hidden_kernel(sampler, notes);
    note_exact_period(sampler, notes);
    note_shortfall(sampler, notes);
    note_losses(sampler, notes);
    note_truncation(sampler, notes);
    return profile;
}
