/* Puts records in time order.
 *
 * Each CPU has its own ring, and rings are read one after another, so records arrive shuffled.
 * They wait here until the caller is sure that nothing earlier is still on its way. Records with
 * the same time keep their order of arrival. All zeroes is an empty queue.
 */
#pragma once

#include "base/memory.h"
#include "core/record.h"

struct order_run;

struct order {
    VECTOR(struct order_run *) heap;
    struct order_run *newest; /* the run that the next record may extend */
    uint64_t runs_begun;
    size_t bytes;       /* held in all */
    size_t stack_bytes; /* of those, copies of user stacks */
    uint64_t latest_ns; /* of the records handed out */
    uint64_t late;      /* how many came after a later one had been handed out */
};

/* Keeps a copy of the record. */
void order_push(struct order *order, const struct record *record);
/* The earliest record, unless it is later than `horizon_ns`. The caller frees it. */
struct record *order_pop(struct order *order, uint64_t horizon_ns);
void order_free(struct order *order);
