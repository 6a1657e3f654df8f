/* The pool of spare database connections, and the reaper that checks suspect ones.
 *
 * A worker has a connection of its own, and needs the pool only to retry a failed query. The bug:
 * after one failure the pool suspects every spare connection, and the reaper holds them all while
 * it checks them. So the retry finds the pool empty. The fix suspects only one. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    POOL_CONNECTIONS = 4
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t released;
    atomic_int available;
    atomic_int suspect;            /* held by the reaper */
    _Atomic uint64_t check_end_ns; /* when the reaper will be done with them */
    atomic_bool closing;
    pthread_t reaper;
};

void pool_open(struct pool *pool);
void pool_close(struct pool *pool);

/* Hands up to `count` connections to the reaper, which releases them after `check_ns`. */
void pool_suspect(struct pool *pool, int count, uint64_t check_ns);

bool pool_try_acquire(struct pool *pool);
/* Sleeps until it has a connection. */
void pool_acquire(struct pool *pool);
/* Burns CPU time until a connection is available. Another thread may still get there first. */
void pool_spin(struct pool *pool);
void pool_release(struct pool *pool, int count);
