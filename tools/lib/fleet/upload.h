/* One upload, in the form that a store takes: counts by series and stack, for one interval.
 *
 * A series is a metric with a set of labels. Series, stacks and frames are known by hashes of their
 * content, so that any number of servers agree on them without talking to each other. */
#pragma once

#include "profile/profile.h"

#define LABEL_METRIC "__name__" /* "cpu_nanoseconds" */
#define LABEL_HOST "host"
#define METRIC_CPU "cpu_nanoseconds"

struct upload_count {
    uint64_t stack_hash; /* of the thread's name and all frames */
    string_id thread;
    stack_id stack;
    uint64_t samples, weight;
};

struct upload_series {
    uint64_t hash, hash_without_host;
    label_set_id labels, labels_without_host;
    VECTOR(struct upload_count) counts; /* no two of one stack_hash */
};

/* Samples that were taken and never stored. */
struct upload_losses {
    uint64_t lost;    /* by the kernel's ring */
    uint64_t dropped; /* by the sender, whose spool or disk was full */
};

struct upload {
    /* Uploads with the same key count once. It is a hash of the sender's key, or else random. */
    uint64_t key[2];
    uint64_t start_wall_ns, end_wall_ns; /* by the sender's clock */
    int64_t skew_ns;                     /* how far that is ahead of the server's; 0 if not known */
    struct stack_table *table;           /* not owned */
    VECTOR(uint64_t) frame_hashes;       /* by frame_id: of its module, offset and lines */
    VECTOR(struct upload_series) series; /* at least one; the first bears the losses */
    struct upload_losses losses;
};

/* Each row's own labels are added to `labels`, which must have LABEL_METRIC. `key` may be NULL.
 * The caller fills in the times, the skew and the losses. */
void upload_from_profile(struct upload *upload, const struct profile *profile, label_set_id labels,
                         const char *key);
void upload_free(struct upload *upload);
