/* Two threads on one CPU that pass a byte back and forth through pipes. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

static void *echo(void *unused)
{
    char byte;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
        ;
    return unused;
}

static bool start_partner(void)
{
    cpu_set_t one_cpu;
    pthread_t partner;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    return sched_setaffinity(0, sizeof one_cpu, &one_cpu) == 0 && pipe(there) == 0 &&
           pipe(back) == 0 && pthread_create(&partner, NULL, echo, NULL) == 0;
}

static void play(long rounds)
{
    for (char byte = 0; rounds > 0; rounds--)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            exit(1);
}
