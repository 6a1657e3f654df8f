/* System calls: their names, and what a thread that is in one waits for. */
#pragma once

#include <stdbool.h>

enum {
    SYSCALL_NUMBER_LIMIT = 1024
};

enum call_family {
    CALL_OTHER,
    CALL_FUTEX,
    CALL_SLEEP,
    CALL_POLL, /* for any of several descriptors, or for a connection */
    CALL_READ, /* these three take a descriptor first */
    CALL_WRITE,
    CALL_STORAGE,
    CALL_PATH, /* looks up or changes a name in a file system */
    CALL_LOCK, /* on a file */
    CALL_CHILD,
    CALL_SIGNAL,
};

/* NULL for a number that the headers of this build did not have. */
const char *syscall_name(long number);
/* What follows "sys_enter_" and "sys_exit_": mostly the name itself. */
const char *syscall_tracepoint_stem(const char *name);
enum call_family syscall_family(long number);
bool syscall_takes_file(long number);
