/* Helper threads. Signals are the main thread's business, so these get none. */
#pragma once

#include <pthread.h>

/* -1, with errno set, if the system has no room for another. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);
