/* The system calls in which a thread can wait, and what each waits for. */
#pragma once

#include <stdbool.h>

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

/* NULL for a call that is not listed. */
const char *syscall_name(long number);
enum call_family syscall_family(long number);
bool syscall_takes_file(long number);
