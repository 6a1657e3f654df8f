/* Listings as JSON, with the fields that docs/reference/annotate.md lists. */
#pragma once

#include <jansson.h>

#include "annotate/listing/source_text.h"
#include "annotate/reasons/reasons.h"

/* Adds an object for each instruction to `array`. */
void listing_json_add_instructions(json_t *array, const struct listing *listing,
                                   const struct profile *profile);
/* {name, module, samples, lines, loops, verdicts, ...}. `verdicts` may be NULL. */
json_t *listing_json_function(const struct listing *listing, const struct verdicts *verdicts,
                              const struct profile *profile, struct source_texts *sources);
