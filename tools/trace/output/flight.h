/* A flight recorder: holds formatted entries back, and writes those around a stall.
 *
 * A stall is known only at its end, and its window lies before its start. Any wait under way may
 * yet turn out to be one, so age alone cannot retire an entry: the oldest go when memory is full.
 * Fill in the first four members; the rest starts as zeroes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/io/outfile.h"
#include "base/memory.h"

/* Entries that were neighbours as they came, and were written together. */
struct flight_run {
    uint64_t first, count; /* entries are numbered as they come */
    uint64_t offset, length;
};

struct flight {
    uint64_t window_ns;
    size_t max_bytes;
    void (*write)(const char *bytes, size_t length, void *context);
    void *context;

    struct flight_entry *oldest, *newest;
    size_t held_bytes;
    uint64_t open_until_ns;    /* what comes up to then is written at once */
    uint64_t retired_until_ns; /* the time of the latest entry that had to make room */
    uint64_t entries, written, written_bytes;
    uint64_t stalls, cut_short; /* how many were written, and how many of them not in full */
    VECTOR(struct flight_run) runs;
};

/* An entry that came at `time_ns`. It is written at once if `since_ns`, which is no later, is not
 * past the latest window. */
void flight_add(struct flight *flight, uint64_t since_ns, uint64_t time_ns, const char *bytes,
                size_t length);
/* Writes what is held from one window before the start on, and lets a tenth of a window after the
 * end follow. No entry is written twice. */
void flight_trigger(struct flight *flight, uint64_t start_ns, uint64_t end_ns);
/* A long stall's window is written after that of a short one inside it. This is outfile_commit for
 * a streamed file that holds just what was written, and puts it back in order first. */
int flight_commit(struct flight *flight, struct outfile *file, struct error *error);
void flight_free(struct flight *flight);
