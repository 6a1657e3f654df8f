/* What is done to a thread while ptrace has it stopped: copy its stack, and mend its system call.
 *
 * To the kernel, a request to stop looks like a signal, so it breaks off a call that is waiting.
 * Most calls restart by themselves. A few, such as epoll_wait, fail with EINTR instead.
 */
#pragma once

#include <sys/types.h>

#include "core/record.h"

enum call_fate {
    FATE_NO_CALL,     /* it was in no system call */
    FATE_COMPLETED,   /* its call came to its own end */
    FATE_SLEPT,       /* likewise, and that call does nothing but sleep */
    FATE_RESTARTED,   /* it was waiting, and will go on doing so */
    FATE_FAILED,      /* it was waiting, and will see EINTR */
    FATE_SHORT_WRITE, /* a write returns early, with a true count of what it has written */
};

struct stopped_thread {
    pid_t pid, tid;
    uint64_t time_ns;
    enum call_fate fate;
    uint64_t turns; /* with FATE_SLEPT: how often it has had a CPU */
    struct registers registers;
    struct raw_stack stack; /* points to `registers`, and to the caller's buffer */
};

/* Fills in `thread`, whose pid and tid are set. False if it was killed, or runs 32-bit code. */
bool ptrace_read_stopped(struct stopped_thread *thread, unsigned char *buffer, size_t stack_bytes);
