/* Pairs the entry of a system call or a function with its return, thread by thread.
 *
 * A thread is in one system call at a time. It can be in many functions, and longjmp or an
 * exception leaves some without a return, so those are matched by their stack pointer.
 * Nothing is paired across a gap in the records. */
#pragma once

#include "base/idmap.h"
#include "base/text.h"
#include "core/events/event.h"
#include "core/record.h"
#include "profile/stack_table.h"

enum pair_family {
    PAIR_NONE,
    PAIR_RAW_SYSCALL, /* raw_syscalls:sys_enter and sys_exit, for every call */
    PAIR_SYSCALL,     /* syscalls:sys_enter_NAME and sys_exit_NAME */
    PAIR_FUNCTION,    /* uprobe and uretprobe */
    PAIR_FAMILY_COUNT
};

struct pair_role {
    enum pair_family family;
    bool is_return;
    const char *subject; /* of a system call: the end of the name, which the two share */
};

struct pair_role pair_role_of(const struct event *event);
/* The other end of events[index], or NULL if that is not among them. */
const struct event *pair_partner(const struct event *events, size_t count, size_t index);

/* One end of a call. */
struct call_end {
    enum pair_family family;
    const struct event *entry_event; /* at both ends */
    int64_t key;                     /* the system call's number, or the stack pointer at entry */
    stack_id stack;
};

/* How far a function has come with a tail call, whose return will be its own. */
enum tail_state {
    TAIL_NONE,
    TAIL_JUMPED,
    TAIL_IN_CALLEE,
};

struct open_call {
    struct call_end end;
    uint32_t depth;
    enum tail_state tail;
    struct record record; /* of the entry, without its stack; it points to the two below */
    struct registers registers;
    struct text payload;
};

/* Fill in the first two members; the rest starts as zeroes. */
struct pair_tracker {
    void (*abandoned)(const struct open_call *call, void *context); /* no return will be seen */
    void *context;
    struct idmap threads;
    uint64_t gap_until_ns;
};

void pairs_enter(struct pair_tracker *tracker, const struct record *record, struct call_end end);
/* The open call that would return here, or NULL. */
struct open_call *pairs_find(struct pair_tracker *tracker, int32_t tid, struct call_end end);
/* The call that returns here, valid until the tracker is next used; NULL if it is not known. */
const struct open_call *pairs_return(struct pair_tracker *tracker, const struct record *record,
                                     struct call_end end);
/* Takes RECORD_EXIT, RECORD_COMM, and the RECORD_GAP of the source of the events. */
void pairs_add(struct pair_tracker *tracker, const struct record *record);
/* Abandons the calls that are still open, and leaves the tracker empty. */
void pairs_finish(struct pair_tracker *tracker);
void pairs_free(struct pair_tracker *tracker);
