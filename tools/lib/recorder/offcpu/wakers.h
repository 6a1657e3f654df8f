/* Catches whoever wakes a long sleeper, with the waker's stack. Part of sleepers.
 *
 * The sched_waking tracepoint fires in the waker, which can be any thread of the machine. So it is
 * opened on every CPU, and a filter in the kernel lets through only the wake-ups of the sleepers.
 */
#pragma once

#include "recorder/recorder.h"

struct wakers;

/* Wake-ups are emitted through `owner`, as RECORD_WAKE. NULL, with a note, without the privilege.
 */
struct wakers *wakers_new(struct recorder *recorder, struct source *owner);
void wakers_free(struct wakers *wakers);

void wakers_watch(struct wakers *wakers, pid_t tid);
void wakers_forget(struct wakers *wakers, pid_t tid);
/* Makes the changes since the last call take effect. Not from a sink. */
void wakers_update(struct wakers *wakers);
void wakers_cancel(struct wakers *wakers);
