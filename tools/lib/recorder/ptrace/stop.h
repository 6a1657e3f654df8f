/* Stops a running thread for a moment, copies its stack, and lets it go on as if nothing had
 * happened. This is the only place where cst touches a thread.
 *
 *     attach, interrupt -> copy registers and stack -> undo what the interrupt did -> detach
 *
 * Why the program cannot tell. PTRACE_INTERRUPT marks the thread as having a signal pending, and
 * it stops on its way back to user mode. No code of the program runs while we hold it, so all
 * that can differ is the one system call that it was in. /proc cannot say beforehand whether there
 * is one, but the registers say so afterwards:
 *
 *   No call, or one that ran to its end     There is nothing to undo.
 *   It was waiting, and the kernel will     Likewise: the kernel keeps the deadline of a sleep, a
 *   restart it                              poll or a futex.
 *   It was waiting, and failed with EINTR   It has done nothing yet, so we restart it. Its time-out
 *   (epoll_wait, sigtimedwait, ...)         begins anew. That costs it only the moment for which it
 *                                           had waited, since sleeping threads are never stopped.
 *   It did a part of its work (a large      We have the thread do the rest, and hand it the sum:
 *   write, a read of /dev/urandom, ...)     ptrace/finish.h.
 *   It was an exec of a set-user-ID         The kernel denies a traced thread the privilege. The
 *   program                                 exec is made again, untraced.
 *
 * A real signal goes through unchanged, and ends the call as it would have. The kernel also queues
 * for a traced thread the signals that the program ignores; we drop those, as it would have. Where
 * one of them could wake another thread instead, we make no stop: ptrace/siblings.h.
 *
 * Why it holds when cst is killed or suspended: all this runs in a process of its own, which never
 * waits for cst while it holds a thread, and which finishes what it has begun: ptrace/helper.h.
 *
 * docs/start/fallback.md lists the little that remains.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "recorder/heap_frames.h"

enum stop_stage {
    STOP_OVER,   /* or not yet asked for */
    STOP_ASKED,  /* a thread that waits for a CPU, or is in a long call, stops late */
    STOP_COPIED, /* the results below are valid; the thread is still being seen through its call */
};

/* Where the thread was found. */
enum stop_place {
    PLACE_USER_CODE,
    PLACE_CALL,        /* at the end of a system call */
    PLACE_AFTER_SLEEP, /* likewise, and that call does nothing but sleep */
    PLACE_WAIT,        /* it had just gone to sleep */
};

/* One stop. It lies in memory that cst shares with the helper. */
struct ptrace_stop {
    _Atomic enum stop_stage stage;
    pid_t pid, tid;
    size_t stack_bytes; /* how much `buffer` holds */
    unsigned char *buffer;
    struct frame_reader reader; /* of the process, or all zeroes */
    void *heap_frames;          /* room for what it reads */

    /* 0, or why there is no stack: EPERM, ESRCH if it is gone, EAGAIN if it is to be tried later,
     * ENOEXEC if it is a 32-bit program, EBUSY if a stop could disturb another thread. */
    int failure;
    uint64_t time_ns;
    enum stop_place place;
    uint64_t time_slices; /* with PLACE_AFTER_SLEEP: how often it has had a CPU */
    struct registers registers;
    struct raw_stack stack; /* points to `registers` and the two buffers */
};

/* Takes `stop` from STOP_ASKED to STOP_OVER. It blocks for as long as the thread's call does. The
 * calling thread must have no children, and no other tracee. */
void ptrace_stop_thread(struct ptrace_stop *stop);
