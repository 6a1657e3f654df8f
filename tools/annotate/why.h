/* --why: gathers evidence from each source that this machine has, and weighs it. */
#pragma once

#include "annotate/annotation.h"
#include "annotate/samples.h"

/* Fills in the annotation's verdicts and its instructions' reasons. An evidence source that is
 * missing or fails leaves a note. */
void why_find(struct annotation *annotation, const struct samples *samples,
              const struct annotate_options *options);
void why_free(struct annotation *annotation);
