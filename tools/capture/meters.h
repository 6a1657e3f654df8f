/* The meters of memory and network use. Each takes the best source that it is allowed, names it in
 * its stream, and adds notes on its blind spots. With none, it fails and says what it would need.
 */
#pragma once

#include "capture/capture.h"

/* STREAM_TOUCHED, from page faults. */
int capture_touched(struct capture *capture, struct error *error);
/* STREAM_ALLOCATED. */
int capture_allocated(struct capture *capture, struct error *error);
/* STREAM_SENT and STREAM_RECEIVED. */
int capture_network(struct capture *capture, struct error *error);
