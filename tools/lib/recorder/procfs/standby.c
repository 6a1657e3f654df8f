#include "recorder/procfs/standby.h"

#include "base/clock.h"

/* It inherits the run loop's mask, so signals still arrive there. */
static void *stand_by(void *context)
{
    struct standby *standby = context;
    pthread_mutex_lock(&standby->lock);
    while (standby->running) {
        uint64_t wake_ns = standby->poll(standby->context) + clock_now_ns();
        struct timespec wake = timespec_of(wake_ns);
        pthread_cond_timedwait(&standby->told_to_end, &standby->lock, &wake);
    }
    pthread_mutex_unlock(&standby->lock);
    return NULL;
}

void standby_start(struct standby *standby, uint64_t (*poll)(void *context), void *context)
{
    *standby = (struct standby){
        .lock = PTHREAD_MUTEX_INITIALIZER, .poll = poll, .context = context, .running = true};
    pthread_condattr_t clock;
    pthread_condattr_init(&clock);
    pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
    pthread_cond_init(&standby->told_to_end, &clock);
    pthread_condattr_destroy(&clock);
    if (pthread_create(&standby->thread, NULL, stand_by, standby) != 0)
        standby->running = false;
}

void standby_end(struct standby *standby)
{
    if (!standby->running)
        return;
    pthread_mutex_lock(&standby->lock);
    standby->running = false;
    pthread_cond_signal(&standby->told_to_end);
    pthread_mutex_unlock(&standby->lock);
    pthread_join(standby->thread, NULL);
    pthread_cond_destroy(&standby->told_to_end);
}
