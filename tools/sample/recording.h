/* What `cst sample -o FILE.cst` records: its samples, and always waits, requests and counts. */
#pragma once

#include "capture/capture.h"
#include "cli/options.h"
#include "models/sample/sampler.h"

struct waits;

/* What --metric adds to those. */
struct extra_metrics {
    bool memory, network;
};

option_parser option_extra_metrics; /* struct extra_metrics */

/* Either of `sampler` and `waits` may be NULL. */
int add_collectors(struct capture *capture, struct sampler *sampler, struct waits *waits,
                   struct extra_metrics extra, struct error *error);
