// A background thread holds a mutex through a slow call of SIZE microseconds.
#include "sizes.h"

static pthread_mutex_t name_lock = PTHREAD_MUTEX_INITIALIZER;

OWN void *name_thread(void *unused)
{
    for (;;) {
        SLEEP_US(PERIOD_US);
#if FAULTY
        pthread_mutex_lock(&name_lock);
        SLEEP_US(SIZE);
        pthread_mutex_unlock(&name_lock);
#else
        SLEEP_US(SIZE);
        pthread_mutex_lock(&name_lock);
        COMPUTE_US(50);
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
    COMPUTE_US(3);
    pthread_mutex_unlock(&name_lock);
}
