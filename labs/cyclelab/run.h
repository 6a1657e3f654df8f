/* What every subcommand's run needs: threads, a way to stop early, and somewhere for the JSON.
 * cyclelab is a program and not a library: these functions print a message and exit on failure. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

/* Prints "cannot ACTION OBJECT" and the cause, an errno, and exits with 1. */
__attribute__((noreturn)) void run_fail(const char *action, const char *object, int cause);

/* From here on SIGINT and SIGTERM end the run, whose summary is still written. */
void run_catch_signals(void);
bool run_interrupted(void);
/* Undoes that, for a loop that never asks: the signals end the process at once. */
void run_release_signals(void);

pthread_t run_start_thread(void *(*function)(void *), void *argument);
/* Returns once `*running` is 0. Unlike pthread_join, it never sleeps for long. */
void run_wait_for(atomic_int *running);

/* Opens `path`, or stdout for NULL. Call it before the run, so that a bad path wastes no time. */
FILE *run_open_output(const char *path);
void run_close_output(FILE *output);

/* realloc for `count` items. */
void *run_resize(void *items, size_t count, size_t item_bytes);

int compute_main(char **argv);
int experiment_main(char **argv);
int kernel_main(char **argv);
int service_main(char **argv);
