/* Finds the waker of a thread that has long been blocked, and takes the waker's stack.
 *
 * The sched_waking tracepoint fires in the waker, which can be any thread of the machine. So it is
 * opened on every CPU, and a filter in the kernel lets through only wake-ups of the watched
 * threads.
 */
#pragma once

#include "recorder/recorder.h"

struct wakers;

/* Emits RECORD_WAKE through `owner`. Without the privilege it adds a note and returns NULL. */
struct wakers *wakers_new(struct recorder *recorder, struct source *owner);
void wakers_free(struct wakers *wakers);

void wakers_watch(struct wakers *wakers, pid_t tid);
void wakers_forget(struct wakers *wakers, pid_t tid);
/* Makes the changes since the last call take effect. Not from a sink. */
void wakers_update(struct wakers *wakers);
void wakers_cancel(struct wakers *wakers);
