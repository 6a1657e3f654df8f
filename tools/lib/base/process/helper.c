#include "base/process/helper.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/proc.h"

static void close_others(const int *kept_fds, size_t kept_count)
{
    struct proc_numbers open_fds = proc_list("/proc/self/fd");
    vector_each (fd, &open_fds.numbers) {
        bool kept = false;
        for (size_t i = 0; i < kept_count; i++)
            kept |= kept_fds[i] == *fd;
        if (!kept)
            close(*fd);
    }
    vector_free(&open_fds.numbers);
}

/* /proc/PID/cmdline shows the memory between two addresses, which /proc/PID/stat gives. */
static void replace_command_line(const char *name)
{
    enum {
        FIELD_NAME = 2,
        FIELD_ARGUMENTS_START = 48
    };
    char *stat = file_read("/proc/self/stat"), *field = stat ? strrchr(stat, ')') : NULL;
    for (int number = FIELD_NAME; field && number < FIELD_ARGUMENTS_START; number++)
        field = strchr(field + 1, ' ');
    uintptr_t start = field ? strtoull(field, &field, 10) : 0;
    uintptr_t end = field ? strtoull(field, NULL, 10) : 0;
    if (start && end > start) {
        char *arguments = (char *)start; /* NOLINT(performance-no-int-to-ptr) */
        memset(arguments, 0, end - start);
        snprintf(arguments, end - start, "%s", name);
    }
    free(stat);
}

void helper_settle_in(const char *name, const int *kept_fds, size_t kept_count)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    close_others(kept_fds, kept_count);
    prctl(PR_SET_NAME, name);
    replace_command_line(name);
}
