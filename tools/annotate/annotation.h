/* All that the outputs of `cst annotate` are made from. */
#pragma once

#include <stdio.h>

#include "annotate/listing/source_text.h"
#include "annotate/reasons/reasons.h"

struct annotation {
    const struct profile *profile;
    const char *heading; /* of the text; NULL for the profile's title */
    const struct listing_options *asked;
    struct listings listings;
    struct verdicts *verdicts; /* one for each listing; NULL without --why */
    struct source_texts *sources;
    struct notes *notes; /* the profile's, and those that were added since */
    bool all;            /* fold nothing */
    size_t width;        /* of the text, in columns; 0 if lines may be of any length */
    bool colour;
};

/* The form of each output's writer. */
typedef int annotation_writer(const struct annotation *annotation, FILE *stream,
                              struct error *error);
