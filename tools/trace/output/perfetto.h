/* A timeline in Chrome's Trace Event Format, which Perfetto opens. docs/guides/perfetto.md has the
 * layout.
 *
 * A slice is written when it ends, as one complete event; the format lets events come in any order.
 * So memory grows with the number of live threads, and not with time. The file is PERFETTO_HEAD,
 * the events without the comma that the first begins with, and perfetto_format_tail.
 */
#pragma once

#include "base/text.h"
#include "models/trace/timeline.h"

#define PERFETTO_HEAD "{\"displayTimeUnit\":\"ns\",\"traceEvents\":["

/* One event, or a few that belong together. Each is a comma, a newline and an object. */
struct perfetto_chunk {
    struct text text;
    uint64_t start_ns, end_ns;
    bool timeless; /* it names a track */
};

/* Fill in the first four members; the rest starts as zeroes. */
struct perfetto {
    void (*write)(const struct perfetto_chunk *chunk, void *context);
    const char *(*thread_name)(int32_t tid, void *context);
    void *context;
    const struct run *run; /* times are written from its start */

    struct idmap threads;
    struct perfetto_chunk chunk;
    struct text label;
    uint64_t gap_until_ns; /* the end of the latest gap in the switches */
    uint64_t arrows;
};

void perfetto_add_entry(struct perfetto *perfetto, const struct timeline_entry *entry);
void perfetto_add_wait(struct perfetto *perfetto, const struct wait *wait,
                       const struct stack_table *table);
/* Takes the RECORD_SWITCH and RECORD_GAP that the waits come from, each after the wait that it
 * ends, and the records of tasks. Switches are known from `start_ns` on. */
void perfetto_add_record(struct perfetto *perfetto, const struct record *record, uint64_t start_ns);
/* After the last wait: writes the slices that are still open. */
void perfetto_finish(struct perfetto *perfetto, uint64_t end_ns);
void perfetto_format_tail(struct text *text, const struct run *run, const struct notes *notes);
void perfetto_free(struct perfetto *perfetto);
