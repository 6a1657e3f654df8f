/* What a query measures, and which streams of a recording hold that. */
#pragma once

#include "profile/profile.h"
#include "store/recording_reader.h"

enum {
    METRIC_STREAMS = 3
};

struct metric {
    const char *name;
    const char *streams[2]; /* whose samples are added up; NULL where there are fewer */
    bool with_waits;
    const char *recorded_by; /* the options of `cst sample` that record it; NULL for an event */
};

/* With NULL: cpu, or else whatever `first` has. Strings last as long as the arguments. */
struct metric metric_named(const char *name, const struct recording *first);
/* Its streams, with that of the waits last, and NULL for any that was not recorded. */
size_t metric_streams(const struct metric *metric, const struct recording *recording,
                      const struct stream *streams[static METRIC_STREAMS]);
/* Fails with the command that would have recorded it. */
int metric_check(const struct metric *metric, const struct recording *recording, const char *path,
                 struct error *error);
/* The topic of the notes that concern it, or NULL. */
const char *metric_topic(const struct metric *metric);
/* Fills in all that a profile says of itself, but for its times. */
void metric_describe(const struct metric *metric, const struct recording *recording,
                     struct profile *about);

/* False for NULL. */
bool stream_is_in(const struct stream *stream, const char *unit);
