/* Loads names on a second thread while the program runs, so that the answer is ready when it ends.
 * These functions are for the main thread. */
#pragma once

#include "stacks/symbols/names.h"

struct name_loader *name_loader_new(void);
void name_loader_free(struct name_loader *loader);

/* Queues a binary, unless it has been. Its `file` must not change afterwards. */
void name_loader_request(struct name_loader *loader, const struct binary *binary);
/* The best names so far. Waits for local files if need be, but never for the network. */
struct names *name_loader_get(struct name_loader *loader, const struct binary *binary);
/* Whether name_loader_get would return at once. */
bool name_loader_is_ready(struct name_loader *loader, const struct binary *binary);
/* Whether its thread will get to what has been requested without waiting for a download first. */
bool name_loader_is_free(struct name_loader *loader);
/* Whether debuginfod is asked for this binary, so that better names may yet come. */
bool name_loader_downloads(struct name_loader *loader, const struct binary *binary);
/* Gives downloads a last few seconds. False if that was not enough. */
bool name_loader_await_downloads(struct name_loader *loader, uint64_t limit_ns);
