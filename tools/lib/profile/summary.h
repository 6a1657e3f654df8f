/* A profile in brief: how it was taken, what it lost, and its top functions. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "profile/profile.h"

/* "4,987 samples of cpu-clock at 1,023 Hz in 2.50 s (perf_event)". */
void summary_headline(const struct profile *profile, struct text *text);
/* "; 12 stacks cut short; throttled 3 times; ...", or nothing. For outputs with no terminal beside
 * them.
 */
void summary_flaws(const struct profile *profile, struct text *text);
/* {samples, lost, truncated, source, ...}, as docs/reference/sample.md lists them. */
json_t *summary_json(const struct profile *profile);
