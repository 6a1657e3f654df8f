// A health check takes all of a pool, counted by a semaphore, for SIZE microseconds.
#include "sizes.h"

static sem_t name_pool;

OWN void *name_thread(void *unused)
{
    for (;;) {
        SLEEP_US(PERIOD_US);
#if FAULTY
        for (int i = 0; i < 4; i++)
            sem_wait(&name_pool);
        SLEEP_US(SIZE);
        for (int i = 0; i < 4; i++)
            sem_post(&name_pool);
#else
        SLEEP_US(SIZE);
        for (int i = 0; i < 4; i++)
            sem_wait(&name_pool);
        COMPUTE_US(50);
        for (int i = 0; i < 4; i++)
            sem_post(&name_pool);
#endif
    }
    return unused;
}

OWN void name_setup(void)
{
    sem_init(&name_pool, 0, 4);
    start_thread(name_thread);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    sem_wait(&name_pool);
    COMPUTE_US(3);
    sem_post(&name_pool);
}
