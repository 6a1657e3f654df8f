/* One sample of one thread, on request. /proc shows the stack only of a thread that sleeps; this
 * gets that of a thread that is running, or is about to. Part of the off-CPU sampler. */
#pragma once

#include "recorder/recorder.h"

struct one_shots;

/* Each sample is emitted through `owner`, as a RECORD_SNAPSHOT in state R. */
struct one_shots *one_shots_new(struct recorder *recorder, struct source *owner);
void one_shots_free(struct one_shots *shots);

/* The sample is taken some tens of microseconds into the thread's next time on a CPU. If a dense
 * CPU sampler was added to the recorder before one_shots_new, it is that one's next sample. */
void one_shots_ask(struct one_shots *shots, pid_t tid);
/* Releases the requests that have been served. Not from a sink. */
void one_shots_update(struct one_shots *shots);
void one_shots_cancel(struct one_shots *shots);
