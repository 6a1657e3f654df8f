/* What this lab's two programs share: named threads, and ways to wait. */
#pragma once

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "labkit/workload.h"

#define MS UINT64_C(1000000)

/* A thread is born with its creator's name, so it has its own before any tool can see it. */
static inline pthread_t start_thread(const char *name, void *(*body)(void *), void *argument)
{
    char own_name[16];
    pthread_t thread;
    pthread_getname_np(pthread_self(), own_name, sizeof own_name);
    pthread_setname_np(pthread_self(), name);
    errno = pthread_create(&thread, NULL, body, argument);
    if (errno != 0)
        err(1, "cannot start the thread %s", name);
    pthread_setname_np(pthread_self(), own_name);
    return thread;
}

/* A macro, so that a profile's table names the function that waits, and no inlined helper. */
#define AWAIT(semaphore)                               \
    while (sem_wait(semaphore) != 0 && errno == EINTR) \
    continue

/* 0 unless the text is a number from 1 to `most`. */
static inline long whole_number(const char *text, long most)
{
    char *end;
    long number = strtol(text, &end, 10);
    return *end == '\0' && number >= 1 && number <= most ? number : 0;
}
