/* What the readers of marks need from /proc. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"

struct proc_numbers {
    VECTOR(int) numbers;
};

/* The entries of a directory that are numbers: processes, threads or descriptors. Empty, with
 * errno set, if it cannot be read. The caller frees list.numbers. */
PRINTF_LIKE(1) struct proc_numbers proc_list(const char *path_format, ...);

/* 0 if the process is gone. */
pid_t proc_parent(pid_t pid);
/* A thread's id in its own PID namespace, or 0. */
pid_t proc_inner_tid(pid_t pid, pid_t tid);
