#include "core/closer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process/helper.h"
#include "base/process/proc.h"

/* A container's first process may never wait for orphans, so there the helper stays a zombie. */
enum {
    TRACEPOINTS_WORTH_A_ZOMBIE = 3
};

/* The helper keeps only the events and its end of the pipe. */
static void settle_in(int pipe_fd)
{
    struct proc_numbers open_fds = proc_list("/proc/self/fd"), kept = {0};
    vector_each (fd, &open_fds.numbers) {
        char path[32], target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", *fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "[perf_event]"))
            vector_push(&kept.numbers, *fd);
    }
    vector_push(&kept.numbers, pipe_fd);
    helper_settle_in("event-closer", kept.numbers.items, kept.numbers.count);
    vector_free(&kept.numbers);
    vector_free(&open_fds.numbers);
}

int closer_begin(const struct event *events, size_t count)
{
    size_t tracepoints = 0;
    for (size_t i = 0; i < count; i++)
        tracepoints += events[i].tracepoint != NULL;
    if (!tracepoints || (tracepoints < TRACEPOINTS_WORTH_A_ZOMBIE && proc_in_pid_namespace()))
        return -1;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        char nothing;
        if (fork() != 0) /* the grandchild is nobody's to wait for */
            _exit(0);
        setsid();
        settle_in(ends[0]);
        _exit(chdir("/") < 0 || read(ends[0], &nothing, 1) < 0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(ends[0]);
    return ends[1];
}

void closer_end(int token)
{
    if (token >= 0)
        close(token);
}
