/* Stalls: the times when a thread made no progress for longer than a threshold.
 *
 * A sleeping stall is the time between a thread's switch off a CPU and its next switch onto one.
 * A spinning stall never leaves the CPU for long, so only the program's marks can show it: it is an
 * interval inside a span or a request in which no other begins or ends, and that is still over the
 * threshold once the sleeping stalls in it are taken out. So an outer span that holds many short
 * ones is not a stall, and one stall is not reported again for each span around it.
 *
 * Memory grows with the number of live threads, and not with time.
 */
#pragma once

#include "base/idmap.h"
#include "core/record.h"
#include "models/offcpu/wait.h"

enum stall_state {
    STALL_BLOCKED,  /* it went to sleep; the wait for a CPU after its wake-up is included */
    STALL_RUNNABLE, /* it was preempted, and waited for a CPU */
    STALL_RUNNING,  /* it was busy */
    STALL_UNKNOWN,  /* the marks show a stall, and the switches that would explain it were lost */
};

struct stall {
    int32_t pid, tid, cpu; /* the CPU that it last left or got, or -1 */
    uint64_t start_ns, duration_ns;
    uint64_t off_cpu_ns;  /* how much of it; means nothing with STALL_UNKNOWN */
    uint64_t reported_ns; /* how much of it lies in stalls that were reported before this one */
    enum stall_state state;
    bool began_earlier, unfinished; /* either makes the duration a lower bound */
    const struct wait *wait; /* the one wait that it is; NULL for an interval between marks */
    struct idle_verdict verdict;
};

/* Fill in the first three members; the rest starts as zeroes. Stalls arrive as they end. */
struct stall_finder {
    uint64_t threshold_ns;
    void (*found)(const struct stall *stall, void *context);
    void *context;

    uint64_t start_ns;     /* switches are known from here on */
    uint64_t gap_until_ns; /* the end of the latest gap in those of all threads */
    struct idmap threads;
};

/* A wait_listener, whose context is the finder. */
void stalls_add_wait(const struct wait *wait, void *context);
/* Takes RECORD_EXIT, and the RECORD_GAP of the source of the switches. */
void stalls_add(struct stall_finder *finder, const struct record *record);
/* A span or a request begins or ends at this mark. `inside`: the thread is in one afterwards. */
void stalls_add_boundary(struct stall_finder *finder, const struct record *mark, bool inside);
/* Takes a RECORD_GAP of the source of the marks. */
void stalls_add_mark_gap(struct stall_finder *finder, const struct record *gap);
/* After the last wait: reports the intervals that are still under way, and forgets all threads. */
void stalls_finish(struct stall_finder *finder, uint64_t end_ns);
void stalls_free(struct stall_finder *finder);

bool stall_is_idle(const struct stall *stall);
/* "blocked", "runnable" or "running"; NULL for STALL_UNKNOWN. */
const char *stall_state_name(enum stall_state state);
