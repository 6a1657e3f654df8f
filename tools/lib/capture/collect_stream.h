/* What the collectors of bytes share: a stream of the recording, fed by one source. */
#pragma once

#include "capture/capture.h"

struct byte_stream {
    struct capture *capture;
    const struct source *source;
    struct stream about;   /* its name, event and source, and whether it is exact */
    struct stream *stream; /* NULL until it is known to have been measured */
};

struct byte_stream byte_stream_make(struct capture *capture, const char *name, const char *event,
                                    const struct source *source, bool exact);
/* Puts it in the recording, where no samples then mean no bytes. May be called again. */
struct stream *byte_stream_open(struct byte_stream *bytes);
void byte_stream_add(struct byte_stream *bytes, const struct sample *sample, bool truncated);
struct notes *byte_stream_notes(const struct byte_stream *bytes);
