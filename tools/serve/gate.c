#include "serve/gate.h"

#include <time.h>

#include "base/clock.h"

void gate_init(struct gate *gate, uint64_t amount)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&gate->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&gate->lock, NULL);
    gate->left = amount;
}

bool gate_take(struct gate *gate, uint64_t amount, uint64_t deadline_ns)
{
    struct timespec until = timespec_of(deadline_ns);
    pthread_mutex_lock(&gate->lock);
    while (gate->left < amount && pthread_cond_timedwait(&gate->changed, &gate->lock, &until) == 0)
        continue;
    bool taken = gate->left >= amount;
    if (taken)
        gate->left -= amount;
    pthread_mutex_unlock(&gate->lock);
    return taken;
}

void gate_give(struct gate *gate, uint64_t amount)
{
    pthread_mutex_lock(&gate->lock);
    gate->left += amount;
    (amount > 1 ? pthread_cond_broadcast : pthread_cond_signal)(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}
