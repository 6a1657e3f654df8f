#include "models/sample/sampler.h"

#include "models/sample/state.h"
#include "recorder/ptrace/source.h"

enum {
    RING_BYTES = 8 << 20,
    CHAIN_RING_BYTES = 1 << 20, /* will do when no stack is copied */
    UNTIMED_EVENT_HZ = 10000    /* what to make room for when the rate is the program's choice */
};

static void take_record(const struct record *record, void *context)
{
    struct sampler *sampler = context;
    struct profile *profile = sampler->profile;
    bool is_first = sampler_track_threads(sampler, record);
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
    sampler->short_copies += end == UNWIND_OUT_OF_COPY && record->sample.stack.memory_ran_out;
    profile->truncated += end != UNWIND_WHOLE;
    profile->start_ns = recorder_result(sampler->recorder)->start_ns;
    if (!sampler->options.listeners_only) {
        const char *thread_name = recorder_thread_name(sampler->recorder, record->tid);
        uint32_t row = profile_add(profile, &sample, thread_name);
        if (is_first)
            profile_add_unsampled(profile, row, (double)sample.weight);
    }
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
    if ((by_perf ? sample_plan_make(&sampler->plan, options, error)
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
    idmap_free(&sampler->awaited, NULL);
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

uint32_t sampler_stack_bytes(const struct sampler *sampler)
{
    return sampler->plan.by_ptrace ? ptrace_stack_bytes(&sampler->options)
                                   : perf_stream_stack_bytes(sampler->source);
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

struct profile *sampler_finish(struct sampler *sampler)
{
    struct profile *profile = sampler->profile;
    const struct run *run = recorder_result(sampler->recorder);
    profile->start_ns = run->start_ns;
    profile->end_ns = run->end_ns;
    profile->start_wall_ns = run->start_wall_ns;
    stacks_name_all(sampler->stacks);
    sampler_add_unsampled(sampler);
    sampler_add_notes(sampler);
    return profile;
}
