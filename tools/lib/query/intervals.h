/* Which request each thread of one recording was working on, at any moment.
 *
 * Add stretches and doubts in any order, settle, then look up. Threads are known by their kernel
 * id, which only one has at a time, so neither a new name nor a reused id misleads. A moment
 * belongs to one request at most: where two claim it, it belongs to neither. All zeroes is empty.
 */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "base/memory.h"

/* Any lower number is a request's place in `struct requests`. */
#define NO_REQUEST UINT32_MAX
#define MARKS_LOST (UINT32_MAX - 1) /* or an end was not seen */
#define CONTESTED (UINT32_MAX - 2)  /* stretches of two requests overlap */

static inline bool is_request(uint32_t request)
{
    return request < CONTESTED;
}

/* From its begin up to, but without, its end. */
struct stretch {
    uint64_t begin_ns, end_ns;
    uint32_t request;
    uint32_t thread : 31, cut : 1; /* as in stored_stretch */
};

struct stretch_list {
    VECTOR(struct stretch) all; /* by their begin, once settled */
    size_t cursor;              /* where the last search ended */
};

struct thread_stretches {
    struct stretch_list given;
    struct stretch_list disjoint; /* empty if `given` is so already */
    struct stretch_list doubts;
};

struct stretches {
    struct idmap threads;       /* of struct thread_stretches, by tid */
    struct stretch_list doubts; /* about all threads */
};

void stretches_add(struct stretches *stretches, int32_t tid, struct stretch stretch);
/* Marks may be missing in this time: those of one thread or, with 0, of all. */
void stretches_doubt(struct stretches *stretches, int32_t tid, uint64_t begin_ns, uint64_t end_ns);
void stretches_settle(struct stretches *stretches);
void stretches_free(struct stretches *stretches);

/* The thread's request, or one of the three above. That holds at least up to `*until_ns`, which is
 * later than `time_ns`. It is quickest when times ascend. */
uint32_t stretches_at(struct stretches *stretches, int32_t tid, uint64_t time_ns,
                      uint64_t *until_ns);
