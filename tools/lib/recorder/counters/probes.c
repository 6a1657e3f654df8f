#include "recorder/counters/probes.h"

#include "core/uprobes/probe.h"
#include "recorder/perf/stream.h"

enum {
    PROBE_RING_BYTES = 4 << 20
};

static void add_record(const struct record *record, void *context)
{
    struct probe_tally *tally = context;
    if (record->source != tally->stream)
        return;
    if (record->kind == RECORD_LOST)
        tally->lost += record->lost.count;
    if (record->kind == RECORD_SAMPLE) {
        tally->hits.items[record->sample.event - tally->events.items] += record->sample.weight;
        tally->records++;
    }
}

void probe_tally_attach(struct probe_tally *tally, struct recorder *recorder,
                        const struct event_list *events)
{
    vector_each (event, &events->events) {
        if (event->probe && !event->unavailable) {
            vector_push(&tally->events, *event);
            vector_push(&tally->hits, 0);
        }
    }
    if (!tally->events.count)
        return;
    struct perf_stream_options options = {.events = tally->events.items,
                                          .event_count = tally->events.count,
                                          .period = 1,
                                          .without_fields = true,
                                          .ring_bytes = PROBE_RING_BYTES};
    tally->stream = perf_stream_add(recorder, &options);
    recorder_add_sink(recorder, add_record, tally);
}

void probe_tally_read(const struct probe_tally *tally, struct count *count)
{
    if (count->event->probe->incomplete && !count->event->probe->sites.count)
        return; /* none of its returns could be found, so 0 would be a guess */
    uint64_t seen = 0;
    for (size_t i = 0; i < tally->events.count; i++)
        if (tally->events.items[i].probe == count->event->probe)
            seen = tally->hits.items[i];
    count_set_reading(count, (struct reading){seen, tally->records + tally->lost, tally->records});
    count->reading = (struct reading){.raw = seen};
}

void probe_tally_reset(struct probe_tally *tally)
{
    vector_each (hits, &tally->hits)
        *hits = 0;
    tally->records = tally->lost = 0;
}

void probe_tally_free(struct probe_tally *tally)
{
    vector_free(&tally->events);
    vector_free(&tally->hits);
}
