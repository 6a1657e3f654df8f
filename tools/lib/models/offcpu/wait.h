/* A wait: the time from a thread's switch off a CPU to its next switch onto one. */
#pragma once

#include "models/offcpu/cause.h"
#include "models/offcpu/client_evidence.h"

enum {
    WAKER_CHAIN_MAX = 8
};

/* Another thread that a wait depended on: a waker, or the holder of a lock. */
struct blocker {
    int32_t pid, tid;
    char comm[THREAD_NAME_SIZE];
    uint64_t time_ns; /* when `stack` was its stack */
    stack_id stack;   /* EMPTY_STACK if not known */
    /* If it was itself in a long wait meanwhile: */
    uint64_t waited_ns;
    enum wait_kind waited_kind;
    stack_id waited_stack;
};

enum idleness {
    CANNOT_TELL,
    IDLE,
    MAYBE_HELD_UP, /* it is not idle, but the evidence is too weak for a finding of triage */
    HELD_UP
};

struct idle_verdict {
    enum idleness idleness;
    const char *reason; /* names the rule of idle.c; NULL with CANNOT_TELL */
};

/* What is known of a wait from an off-CPU sample, and from its wake-up. */
struct wait_detail {
    stack_id stack;            /* EMPTY_STACK if not known */
    const char *call;          /* the system call's name, or NULL */
    char file[CALL_FILE_SIZE]; /* what it read or wrote, or "" */
    bool denied;               /* only the kernel function that it sleeps in could be read */
    /* It has begun or ended a request since `stack` was read, so polling dated its waking late. */
    bool outdated;

    enum awaited awaited;
    const char *lock_name; /* a runtime's word for the lock: "the GIL"; or NULL */
    uint32_t depth;        /* of `stack`, in calls; 0 if its root was not reached */
    uint64_t futex;        /* the address that it waits on, or 0 */
    bool blocks_loop;      /* by a runtime's own functions in `stack` */
    bool holds_lock;       /* another thread was waiting for one that this thread had */
    bool shares_loop;      /* the thread takes turns with others at waiting on one epoll set */
    struct client_evidence clients;
    struct cause cause;

    struct blocker holder; /* of the mutex, as the mutex itself says; tid is 0 if not known */
    uint64_t woken_ns;     /* 0 if not known. From then on it waited for a CPU */
    bool woken_by_interrupt;
    /* The thread that woke it; then the one that had woken that thread, and so on. */
    struct blocker wakers[WAKER_CHAIN_MAX];
    size_t waker_count;
};

struct wait {
    int32_t pid, tid, cpu;
    uint64_t start_ns, duration_ns;
    bool blocked;                    /* it went to sleep, and was not preempted */
    bool began_earlier, unfinished;  /* either makes the duration a lower bound */
    bool began_in_gap, ended_in_gap; /* the reason for those, if not the run's start or end */
    enum wait_kind kind;
    const struct wait_detail *detail; /* or NULL */
    bool in_request;
    struct idle_verdict verdict;
    uint64_t goroutine;     /* if not 0, that waited and no thread did; `tid` is then `pid` */
    uint64_t resolution_ns; /* how far off its length may be, if it was polled; or 0 */
    bool summed; /* its time is in a sum (wait_sums.h). It is only a sample of where that went */
};

/* Attaching takes time, and a thread that is then found waiting has not run until then. */
static inline bool wait_was_found_on_attaching(const struct wait *wait)
{
    return wait->began_earlier && !wait->began_in_gap;
}
