/* Threads, signals, output and memory for the subcommands. */
#include "run.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "timing.h"

static atomic_bool interrupted;

void run_fail(const char *action, const char *object, int cause)
{
    fprintf(stderr, "cyclelab: cannot %s %s: %s\n", action, object, strerror(cause));
    exit(1);
}

static void note_signal(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

void run_catch_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void run_release_signals(void)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}

bool run_interrupted(void)
{
    return interrupted;
}

pthread_t run_start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, function, argument);
    if (cause)
        run_fail("start", "a thread", cause);
    return thread;
}

void run_wait_for(atomic_int *running)
{
    while (*running > 0)
        timing_nap(UINT64_MAX);
}

FILE *run_open_output(const char *path)
{
    FILE *output = path ? fopen(path, "w") : stdout;
    if (!output)
        run_fail("write", path, errno);
    return output;
}

void run_close_output(FILE *output)
{
    if (ferror(output) || fclose(output) != 0)
        run_fail("write", "the summary", errno);
}

void *run_resize(void *items, size_t count, size_t item_bytes)
{
    items = realloc(items, (count ? count : 1) * item_bytes);
    if (!items)
        run_fail("allocate", "memory", ENOMEM);
    return items;
}
