/* A counting pool under a mutex, and its reaper thread. */
#include "pool.h"

#include "platform.h"
#include "run.h"
#include "timing.h"

bool pool_try_acquire(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    bool acquired = pool->available > 0;
    if (acquired)
        pool->available--;
    pthread_mutex_unlock(&pool->lock);
    return acquired;
}

PROFILED void pool_acquire(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->available == 0)
        pthread_cond_wait(&pool->released, &pool->lock);
    pool->available--;
    pthread_mutex_unlock(&pool->lock);
}

PROFILED void pool_spin(struct pool *pool)
{
    KEEP_FRAME();
    while (pool->available == 0)
        continue;
}

PROFILED void pool_release(struct pool *pool, int count)
{
    pthread_mutex_lock(&pool->lock);
    pool->available += count;
    pthread_cond_broadcast(&pool->released);
    pthread_mutex_unlock(&pool->lock);
}

void pool_suspect(struct pool *pool, int count, uint64_t check_ns)
{
    pthread_mutex_lock(&pool->lock);
    int taken = count < pool->available ? count : pool->available;
    pool->available -= taken;
    pool->check_end_ns = timing_now_ns() + check_ns;
    pool->suspect += taken;
    pthread_mutex_unlock(&pool->lock);
}

PROFILED static void *pool_reaper(void *argument)
{
    struct pool *pool = argument;
    platform_name_thread("reaper");
    while (!pool->closing) {
        if (pool->suspect == 0)
            timing_nap(UINT64_MAX);
        else if (timing_now_ns() < pool->check_end_ns)
            timing_nap(pool->check_end_ns);
        else
            pool_release(pool, atomic_exchange(&pool->suspect, 0));
    }
    return NULL;
}

void pool_open(struct pool *pool)
{
    *pool = (struct pool){.available = POOL_CONNECTIONS};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->released, NULL);
    pool->reaper = run_start_thread(pool_reaper, pool);
}

void pool_close(struct pool *pool)
{
    pool->closing = true;
    pthread_join(pool->reaper, NULL);
    pthread_cond_destroy(&pool->released);
    pthread_mutex_destroy(&pool->lock);
}
