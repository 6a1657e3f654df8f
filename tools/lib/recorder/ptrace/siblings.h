/* When a stop could disturb another thread than the one that is stopped. Part of ptrace_stop.
 *
 * The kernel throws away a signal that the program ignores, unless the thread that it is aimed at
 * is traced. If that thread is stopped too, it wakes another thread for the signal. That one finds
 * nothing to do, but its system call has been broken off, and we are not attached to put it right.
 *
 * The ignored signal that programs do get is SIGCHLD, aimed at the thread that started the child.
 * So such a thread is not stopped while a child may end and another thread could be hurt. Nor is it
 * stopped in the fork of its first child, as far as that can be seen.
 *
 * It cannot always be. A fork that begins after our interrupt is harmless: the kernel backs out of
 * it. One that has begun runs to its end, and its child is in no list until then. /proc says only
 * "running" of the thread. The lock on its memory gives away most of a fork, but not the first and
 * last microseconds, and nothing of a vfork. If that child ends during the stop, the harm is done.
 *
 * PTRACE_O_TRACEFORK would not hold the child, since the kernel consults it as the fork begins. To
 * attach to the siblings too would not do either: a broken epoll_wait can only begin anew, with its
 * whole time-out, and each thread that is traced lets in more ignored signals.
 */
#pragma once

#include <sys/types.h>

/* 0 if the thread can be stopped; EBUSY while its children come and go; EAGAIN if it may be in a
 * fork just now. */
int ptrace_reason_to_spare_siblings(pid_t pid, pid_t tid);
/* Call when a stop has found the thread in a call that had to be put right. */
void ptrace_note_fragile_call(pid_t tid);
