/* A stream that is never opened, with the test playing the kernel. */
#include <criterion/criterion.h>

#include "core/decode.h"
#include "recorder/perf/reader.h"
#include "recorder/perf/stream.h"

static struct target_spec spec;
static struct notes notes;

Test(perf_stream, a_loss_counts_even_if_only_an_unknown_record_follows)
{
    struct recorder *recorder = recorder_new(&spec, &notes);
    struct source *source = perf_stream_add(recorder, &(struct perf_stream_options){0});
    struct perf_reader *stream = (struct perf_reader *)source;
    stream->layout.sample_type = DECODE_BASE_FIELDS | PERF_SAMPLE_ID;
    struct {
        struct perf_event_header lost;
        uint64_t id, count, trailer[3];
        struct perf_event_header sample;
        uint64_t thread, time_ns, unknown_id;
    } data[4] = {{.lost = {.type = PERF_RECORD_LOST, .size = 48},
                  .count = 17,
                  .sample = {.type = PERF_RECORD_SAMPLE, .size = 32}}};
    struct perf_event_mmap_page control = {.data_head = sizeof *data};
    struct cpu_ring ring = {.fd = -1};
    ring_use(&ring.ring, &control, data, 256);
    vector_push(&stream->rings.rings, ring);

    source->operations->drain(source);
    cr_assert_eq(source->lost, 17);
    vector_free(&stream->rings.rings);
    recorder_free(recorder);
}

/* On many kernels, asking for build ids garbles the same record for another profiler. */
Test(perf_stream, mappings_are_known_by_inode_whatever_their_flag_says)
{
    struct target_spec command = {.argv = (char *[]){"true", NULL}};
    struct recorder *recorder = recorder_new(&command, &notes);
    struct source *source = perf_stream_add(recorder, &(struct perf_stream_options){.maps = true});
    struct error error;
    if (recorder_open(recorder, &error) < 0) {
        recorder_free(recorder);
        cr_skip_test("%s", error.message);
    }
    const struct perf_event_attr *layout = &((struct perf_reader *)source)->layout;
    cr_expect(layout->mmap2 && !layout->build_id);

    struct {
        struct perf_event_header header;
        uint64_t thread, start, length, offset, device, inode, generation, flags;
        char path[8];
        uint64_t trailer[2];
    } map = {{PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof map},
             .device = 254,
             .inode = 4711,
             .path = "/a"};
    struct record record;
    struct decoded_extras extras;
    cr_assert(record_decode(&map.header, layout, &record, &extras));
    cr_expect(record.map.inode == 4711 && !record.map.build_id_size);
    recorder_free(recorder);
}
