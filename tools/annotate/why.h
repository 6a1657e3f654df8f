/* --why: calls the witnesses that this machine has, and has their evidence weighed. */
#pragma once

#include "annotate/annotation.h"
#include "annotate/samples.h"

/* Fills in the annotation's verdicts and its instructions' reasons. A witness that is missing or
 * fails leaves a note. */
void why_find(struct annotation *annotation, const struct samples *samples,
              const struct annotate_options *options);
void why_free(struct annotation *annotation);
