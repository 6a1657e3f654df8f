/* A recording's unsampled weight: what the sampler of a stream could not see (see struct amount).
 * It is stored as the count STREAM-unsampled, and only where there is any. */
#pragma once

#include "store/recording_reader.h"
#include "store/recording_writer.h"

void recording_add_unsampled(struct recording_writer *writer, const struct stream *stream,
                             double weight);

/* Shares it out among the stream's samples, so that a selection of them gets its own part. A
 * thread's first sample takes up to its own weight, and all samples share the rest. */
struct unsampled {
    double for_first, for_each; /* as factors of a sample's weight */
    bool *has_sample;           /* by thread; NULL if there is nothing to share out */
    const struct recording *recording;
};

/* Call unsampled_free whether or not it fails. */
int unsampled_load(struct unsampled *unsampled, struct recording *recording,
                   const struct stream *stream, struct error *error);
/* Call it once for every sample of the stream, in order. */
double unsampled_part(struct unsampled *unsampled, const struct stored_sample *sample);
void unsampled_free(struct unsampled *unsampled);
