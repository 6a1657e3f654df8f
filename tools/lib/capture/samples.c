/* Stores each sample of a sampler, with its time and thread. */
#include <unistd.h>

#include "capture/models.h"
#include "store/unsampled.h"

struct sample_collector {
    struct capture *capture;
    struct sampler *sampler;
    struct stream *stream;
    uint64_t scale; /* the stream's units in one event */
};

static void store(const struct sample *sample, void *context)
{
    struct sample_collector *collector = context;
    struct sample scaled = *sample;
    scaled.weight *= collector->scale;
    capture_add_sample(collector->capture, collector->stream, &scaled);
}

static void update(void *context)
{
    struct sample_collector *collector = context;
    const struct profile *profile = sampler_profile(collector->sampler);
    collector->stream->truncated = profile->truncated;
    collector->stream->throttled = profile->throttled;
}

static void note_pages(const struct sample_collector *collector)
{
    notes_add(recorder_notes(capture_recorder(collector->capture)),
              "In the recording, each page fault stands for %s bytes touched. One that maps a huge "
              "page, or several pages of a file, touches more.",
              with_commas(collector->scale).text);
}

static void finish(void *context)
{
    struct sample_collector *collector = context;
    double unsampled = sampler_profile(collector->sampler)->total.unsampled;
    recording_add_unsampled(capture_writer(collector->capture), collector->stream,
                            unsampled * (double)collector->scale);
    if (collector->scale > 1)
        note_pages(collector);
}

/* On a machine with two kinds of core, the upper half of `config` names one of them. */
static bool measures_cpu(const struct event *event)
{
    return event_is_clock(event) || (event->attr.type == PERF_TYPE_HARDWARE &&
                                     (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES);
}

void capture_samples(struct capture *capture, struct sampler *sampler, bool own_name)
{
    const struct event *event = sampler_event(sampler);
    const struct profile *profile = sampler_profile(sampler);
    bool touched = !own_name && event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS);
    uint64_t scale = touched ? (uint64_t)sysconf(_SC_PAGESIZE) : 1;
    struct stream stream = {.name = measures_cpu(event) ? STREAM_CPU : event->name,
                            .event = event->name,
                            .source = profile->source,
                            .unit = profile->weight_is_time ? "nanoseconds" : "events",
                            .exact = profile->period == 1,
                            .period = profile->period * scale,
                            .rate_hz = profile->rate_hz};
    if (touched) {
        stream.name = STREAM_TOUCHED;
        stream.unit = "bytes";
    }
    struct sample_collector *collector = xmalloc(sizeof *collector);
    *collector =
        (struct sample_collector){capture, sampler, capture_add_stream(capture, stream), scale};
    capture_follow_source(capture, collector->stream, sampler_source(sampler));
    sampler_add_listener(sampler, store, collector);
    capture_add_collector(
        capture,
        (struct collector){.finish = finish, .update = update, .free = free, .context = collector});
}
