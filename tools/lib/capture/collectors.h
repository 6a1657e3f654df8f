/* The collectors of memory and network use. Each takes the best source that it is allowed, names it
 * in its stream, and adds notes on its blind spots. With none, it fails and says what it would
 * need.
 */
#pragma once

#include "capture/capture.h"

/* Those of the collectors below that were asked for. One that cannot be had leaves a note, and it
 * fails only if none can. */
int capture_bytes(struct capture *capture, bool memory, bool network, struct error *error);

/* STREAM_TOUCHED, from page faults. */
int capture_touched(struct capture *capture, struct error *error);
/* STREAM_ALLOCATED. */
int capture_allocated(struct capture *capture, struct error *error);
/* STREAM_SENT and STREAM_RECEIVED. */
int capture_network(struct capture *capture, struct error *error);
