// Requests spin on a lock whose holder sleeps for SIZE microseconds.
#include "sizes.h"

static atomic_bool name_lock;

OWN void *name_thread(void *unused)
{
    for (;;) {
        SLEEP_US(PERIOD_US);
#if FAULTY
        while (atomic_exchange(&name_lock, true)) {
        }
        SLEEP_US(SIZE);
        name_lock = false;
#else
        SLEEP_US(SIZE);
        while (atomic_exchange(&name_lock, true)) {
        }
        COMPUTE_US(50);
        name_lock = false;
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
    while (atomic_exchange(&name_lock, true)) {
        while (name_lock) {
        }
    }
    name_lock = false;
}
