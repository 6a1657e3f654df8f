/* Books each record of some frequent events to a stream, with its stack, at a bounded cost.
 *
 * Code without frame pointers is unwound from a copy of its stack, and a busy server makes too many
 * calls to copy much for each. So each hit is recorded twice. The brief record has the bytes, the
 * frame-pointer chain and the top of the stack, and is never left out. The deep record has a long
 * copy, and is paused whenever it has used up its allowance. A hit that has only the brief one
 * still counts in full, though its stack may begin with [truncated]. */
#pragma once

#include "capture/collect_stream.h"
#include "recorder/perf/stream.h"

/* The stream to which a hit belongs, and its bytes; or NULL if it does not count. */
typedef struct byte_stream *hit_function(const struct record *record, uint64_t *bytes,
                                         void *context);

/* `what` has the events and their periods. Returns the source of the brief records: its losses are
 * bytes that are missing. The last hits are booked before collectors that were added earlier
 * finish. */
const struct source *capture_hits(struct capture *capture, struct perf_stream_options what,
                                  hit_function *weigh, void *context);
/* Says so, if any stacks were truncated. `hits` names them: "socket calls". */
void hits_note_truncated(struct notes *notes, const char *topic, uint64_t count, const char *hits);
