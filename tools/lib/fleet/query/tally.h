/* Adds up the buckets of a query's series: by stack, by step, by group and by sender.
 *
 * An hour can hold millions of counts, so a count costs one look-up, of its stack's index, and then
 * only additions to arrays. Stacks are loaded afterwards, each once. */
#pragma once

#include "base/idmap.h"
#include "fleet/query/gauge.h"

enum {
    TALLY_STACKS_MAX = 500000,
    TALLY_ROWS_MAX = 1000000,
};

#define TALLY_ALL_STACKS UINT32_MAX

struct tally_sum {
    uint64_t samples, weight;
    double average; /* of a gauge, until it is rounded to the weight */
};

struct tally_row {
    label_set_id labels; /* those of `by` */
    uint32_t stack;      /* TALLY_ALL_STACKS if the query need not tell them apart */
    struct tally_sum sum;
};

/* A service, or a host if the series have hosts: something that should keep reporting. */
struct tally_sender {
    const char *name;
    uint64_t worst_skew_ns;
    uint8_t heard[STEPS_MAX / 8 + 1]; /* a bit for each step of `first_steps` */
};

struct fleet_tally {
    const struct fleet_query *query;
    uint64_t from_ns, to_ns;   /* the query's range, widened to whole buckets */
    struct fleet_read read;    /* reaches beyond that, for a gauge or for `before` and `after` */
    struct fleet_gauge *gauge; /* or NULL. It is owned, and turns all weights into averages */

    /* From a key to its index plus one. Small keys, such as row ids, need no hashing. */
    VECTOR(uint32_t) small_indexes;
    struct idmap stack_indexes;
    VECTOR(uint64_t) stack_keys; /* these three are by a stack's index */
    VECTOR(struct tally_sum) stack_sums;
    struct loaded_stack *stacks;

    struct steps steps;
    struct steps before, after;    /* the time around the range, which shows what is normal */
    struct steps first_steps;      /* as they were before any was widened or joined; empty */
    VECTOR(struct tally_row) rows; /* only with `by` */
    struct idmap senders;
    struct upload_losses losses;
    uint64_t widest_bucket_ns;
    /* Of uploads that were spread: the longest, and one that two thirds of the weight does not
     * exceed. Steps that are closer than that repeat each other. */
    uint64_t longest_upload_ns, usual_upload_ns;
    bool has_instants;         /* uploads that state no length */
    uint64_t instant_pause_ns; /* see instants.h */
    size_t series_count;
};

/* Set `query`, the range, `read` and `gauge` first, and leave the rest zero. Free it after a
 * failure too. */
int fleet_tally_run(struct fleet_tally *tally, struct fleet_store *store,
                    const struct series_list *list, struct error *error);
/* Widens the tally's range until it cuts no bucket of those series. Returns 1 if it grew. */
int fleet_tally_widen(struct fleet_tally *tally, struct fleet_store *store,
                      const struct series_list *list, struct error *error);
void fleet_tally_free(struct fleet_tally *tally);

/* The weight of each stack in each batch of steps_batches. The caller frees it. */
typedef float batch_weights[STEP_BATCHES_MAX];
batch_weights *fleet_tally_batches(const struct fleet_tally *tally, size_t *batch_count);
