/* Lists and ids from /proc. Each call is a snapshot, and the process may be gone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

struct proc_numbers {
    VECTOR(int) numbers;
};

/* The entries of a directory that are numbers: processes, threads or descriptors. Empty, with
 * errno set, if it cannot be read. The caller frees list.numbers. */
PRINTF_LIKE(1) struct proc_numbers proc_list(const char *path_format, ...);
/* The processes that one thread has started or adopted. The caller frees list.numbers. */
struct proc_numbers proc_children(pid_t pid, pid_t tid);

/* The number after `label` in /proc/PID/status, or 0 if the process is gone. */
uint64_t proc_status_number(pid_t pid, const char *label);
/* 0 if the process is gone. */
pid_t proc_parent(pid_t pid);
/* A thread's id in its own PID namespace, or 0. */
pid_t proc_inner_tid(pid_t pid, pid_t tid);
/* How many PID namespaces lie between that of /proc and the process's own. */
size_t proc_namespace_depth(pid_t pid);
/* Its id in the PID namespace at that depth, or 0. */
pid_t proc_pid_at_depth(pid_t pid, size_t depth);
/* Whether it runs a 32-bit program. False if that may not be read. */
bool proc_is_32_bit(pid_t tid);

/* Copies from another process. Stops early, and without harm, where its memory ends. */
size_t proc_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size);

/* The same for several blocks in one system call. They are stored one after the other. Returns how
 * many of them it got. */
size_t proc_read_blocks(pid_t tid, const uint64_t *addresses, size_t count, size_t block_size,
                        void *bytes);

/* What a thread does with signals. Each set has a bit for each signal: see signal_bit. */
struct proc_signals {
    uint64_t pending; /* for this thread, or for any of its process */
    uint64_t blocked, caught;
    uint64_t ignored; /* by its own choice, or by default as SIGCHLD is */
};

static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* All zeroes if the thread is gone. */
struct proc_signals proc_signals_of(pid_t tid);

/* One of this process's sets of capabilities, such as "CapEff:", with a bit for each. */
uint64_t proc_own_capabilities(const char *label);
/* In a user namespace, capabilities do not count for what the whole machine shares. */
bool proc_in_user_namespace(void);
/* Whether this process is in any but the machine's first PID namespace, as in a container. */
bool proc_in_pid_namespace(void);
