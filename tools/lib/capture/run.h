/* What a recording says of its machine and command. Part of the capture. */
#pragma once

#include "capture/capture.h"

/* All but the times. The result owns its strings. */
struct stored_run capture_run_describe(const struct capture_about *about,
                                       const struct target_spec *target);
void capture_run_free(struct stored_run *run);
