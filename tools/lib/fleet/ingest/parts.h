/* The steps of ingest_read. */
#pragma once

#include "fleet/ingest/ingest.h"
#include "profile/formats/pprof_read.h"

/* What the last dotted part of a name may be, as in "shop.alloc_space". */
struct profile_type {
    const char *suffix;
    const char *stem;  /* of the metric's name */
    const char *units; /* of folded numbers, unless the call says */
};

struct ingest_name {
    label_set_id labels;
    const struct profile_type *type;
    const char *session; /* by which Pyroscope's clients tell their processes apart, or "" */
};

/* One profile for each metric, whose name is its `event`. */
struct ingest_body {
    struct profile_list list;
    uint32_t gauges; /* a bit for each of them that is a snapshot. A pprof has at most 16 types */
};

/* ingest/name.c: reads "SERVICE.TYPE{key=value,...}". Without a known type, it is CPU time. */
int ingest_name_read(const char *text, struct stack_table *table, struct ingest_name *name,
                     struct error *error);
/* Adds a sender's label to a set, unless it is one that stores do without. */
int ingest_label_add(struct stack_table *table, label_set_id *set, const char *key,
                     const char *value, struct error *error);
/* "alloc_space" in bytes is "alloc_space_bytes". The name lives in the profile's table. */
const char *ingest_metric_name(const struct profile *profile, const char *stem);

/* ingest/body.c */
int ingest_body_read(const struct ingest_call *call, const struct profile_type *type,
                     struct read_limits limits, struct stack_table *table, struct ingest_body *read,
                     struct error *error);

/* ingest/folded.c: folded stacks, or with `counted` false, a line for each sample. */
struct profile *ingest_folded_read(struct byte_span text, bool counted, const char *units,
                                   struct read_limits limits, struct stack_table *table,
                                   struct error *error);
