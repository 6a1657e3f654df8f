// A pool is emptied for SIZE microseconds, and requests wait on its condition.
#include "sizes.h"

static pthread_mutex_t name_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t name_returned = PTHREAD_COND_INITIALIZER;
static atomic_int name_spare = 4;

OWN void *name_thread(void *unused)
{
    for (;;) {
        SLEEP_US(PERIOD_US);
#if FAULTY
        name_spare = 0;
        SLEEP_US(SIZE);
        pthread_mutex_lock(&name_lock);
        name_spare = 4;
        pthread_cond_broadcast(&name_returned);
        pthread_mutex_unlock(&name_lock);
#else
        SLEEP_US(SIZE);
        name_spare = 0;
        COMPUTE_US(50);
        pthread_mutex_lock(&name_lock);
        name_spare = 4;
        pthread_cond_broadcast(&name_returned);
        pthread_mutex_unlock(&name_lock);
#endif
    }
    return unused;
}

OWN void name_setup(void)
{
    start_thread(name_thread);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    pthread_mutex_lock(&name_lock);
    while (name_spare == 0)
        pthread_cond_wait(&name_returned, &name_lock);
    pthread_mutex_unlock(&name_lock);
}
