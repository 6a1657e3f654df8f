/* A counter: one event, open on each part of a target, and what its readings mean.
 *
 * A CPU has only a few counting registers. When more events are open, the kernel multiplexes them:
 * each gets time slices on a register. It reports for how long each was enabled and for how long it
 * really ran. A count that ran for only part of the time is scaled up, and is then an estimate.
 */
#pragma once

#include <sys/types.h>

#include "core/events/event.h"
#include "core/events/pmu_kinds.h"

/* In the order of what a read of the descriptor returns. The times advance only while the target
 * is on a CPU. */
struct reading {
    uint64_t raw, enabled_ns, running_ns;
};

/* One thread's readings from two kinds of core, as one. Time on the other kind does not count
 * as missed, so only real multiplexing leaves running below enabled. */
struct reading reading_join_kinds(struct reading some, struct reading other);
/* Times from several descriptors are taken at different moments. Closes a gap of up to 0.5%. */
struct reading reading_without_skew(struct reading reading);

enum count_status {
    COUNT_EXACT,
    COUNT_SCALED,      /* estimated from the part that was seen */
    COUNT_NOT_COUNTED, /* it opened, and never got a time slice */
    COUNT_UNSUPPORTED,
    COUNT_DENIED,
};

/* The processor modes that a count covers. */
enum count_scope {
    COUNT_SCOPE_ALL,
    COUNT_SCOPE_USER,
    COUNT_SCOPE_KERNEL,
    COUNT_SCOPE_HYPERVISOR,
};

struct count {
    const struct event *event;
    enum count_status status;
    enum count_scope scope;
    const char *source;     /* "perf_event", "rusage", "proc", ...: see docs/reference/count.md */
    bool timed;             /* whether that source gives the reading's two times */
    struct reading reading; /* what was seen */
    uint64_t value;         /* what it stands for; only if count_has_value */
};

bool count_has_value(const struct count *count);
/* Sets the reading, and the status and value that follow from it. */
void count_set_reading(struct count *count, struct reading reading);
/* The count of the time between two counts of one event, scaled by that time's own share. */
struct count count_between(const struct count *earlier, const struct count *later);

const char *count_status_name(enum count_status status);
const char *count_scope_name(enum count_scope scope);

struct counter_fds {
    int *items;
    size_t count, capacity;
};

/* All zeroes is a closed counter. */
struct counter {
    struct perf_event_attr attr;
    const struct core_kind *kinds; /* those that it counts on, or NULL if any will do */
    size_t kind_count;
    const struct counter *leader;
    /* For each part of the target, one for each kind; -1 where there is nothing to count. */
    struct counter_fds fds;
    struct counter_fds stopwatches; /* with one kind alone: they time the target's stay on it */
};

/* Sets up `attr` to count `event`, disabled, and in user mode alone if no more is allowed.
 * `inherit`: new threads and children are counted too. `enable_on_exec`: exec turns it on. */
void counter_init(struct counter *counter, const struct event *event, bool inherit,
                  bool enable_on_exec);
/* A group cannot span PMUs. Before opening, pass every member of it, in order: the whole group is
 * then opened on each kind of core, or on just the first that a member names. */
void counter_share_kinds(struct counter *counter, const struct event *member);
enum count_scope counter_scope(const struct counter *counter, const struct event *event);
/* Opens it on the next part of the target. A group's members follow their `leader`, which must be
 * open on the same parts in the same order. Returns -1 with errno set. */
int counter_open(struct counter *counter, pid_t pid, int cpu, unsigned long flags,
                 const struct counter *leader);
/* Turns a whole group on or off at once. Does nothing to a member. */
void counter_enable(const struct counter *counter, bool enable);
/* The sum over all parts, threads and children that have ended included. False if the kernel has
 * taken it off the PMU for good, as it does with a pinned event that does not fit. */
bool counter_read(const struct counter *counter, struct reading *sum);
void counter_close(struct counter *counter);

/* Opens `event` on this process and closes it again. Returns 0, or the errno of the refusal. */
int counter_try(const struct event *event);
/* Whether it is a hardware event that opens here and never counts, as under some hypervisors.
 * Found by counting a short loop, once. */
bool counter_is_dead(const struct event *event);
/* COUNT_DENIED or COUNT_UNSUPPORTED for such an errno. */
enum count_status counter_refusal(int code);
