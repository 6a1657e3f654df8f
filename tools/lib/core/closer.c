#include "core/closer.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRACEPOINTS_WORTH_A_PROCESS = 3
};

/* Holding on to a pipe or an output file would keep someone else waiting. */
static void close_all_but_events(int kept_fd)
{
    DIR *directory = opendir("/proc/self/fd");
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        char target[64] = "";
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0 &&
            fd != kept_fd && fd != dirfd(directory) && !strstr(target, "[perf_event]"))
            close(fd);
    }
}

int closer_begin(const struct event *events, size_t count)
{
    size_t tracepoints = 0;
    for (size_t i = 0; i < count; i++)
        tracepoints += events[i].tracepoint != NULL;
    int ends[2];
    if (tracepoints < TRACEPOINTS_WORTH_A_PROCESS || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        char nothing;
        if (fork() != 0) /* the grandchild is nobody's to wait for */
            _exit(0);
        setsid();
        close_all_but_events(ends[0]);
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
