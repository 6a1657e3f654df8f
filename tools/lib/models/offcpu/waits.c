/* Follows the threads through their records, and hands each wait to the listeners as it ends. */
#include "models/offcpu/waits.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/own_command.h"
#include "core/tracepoints/syscalls.h"
#include "models/offcpu/exits.h"
#include "models/offcpu/handovers.h"
#include "models/offcpu/idle.h"
#include "models/offcpu/request_tracker.h"
#include "models/offcpu/throttling.h"
#include "models/offcpu/wait_tracker.h"
#include "recorder/offcpu/sampler.h"
#include "recorder/procfs/procfs.h"
#include "recorder/procfs/switches.h"

enum {
    DEFAULT_OFFCPU_SAMPLES = 4,
    RETIRED_MAX = 64,
    OTHER_TASKS_KEPT = 16
};

/* A sample this soon after a thread got a CPU back shows what work the wait had held up. */
#define JUST_RESUMED_NS (3 * NS_PER_MS)
#define POLLED_EXIT_LAG_NS (25 * NS_PER_MS)
#define HANDOVER_WAIT_NS (20 * NS_PER_MS) /* shorter waits end together by chance too often */
#define SHORTEST_THROTTLE_NS NS_PER_MS
#define SUMMED_BELOW_NS (10 * NS_PER_MS) /* or two rounds of polling, if that is more */

struct thread {
    int32_t pid;
    struct thread_summary summary;
    struct wait_account account;
    /* Of its latest wait that has a detail. */
    uint64_t wait_start_ns, wait_end_ns; /* the end is 0 while it lasts */
    enum wait_kind wait_kind;
    struct wait_detail detail;
    /* Of its latest long wait that is over. It explains the wait of a thread that this one held
     * up, so the short waits that follow must not replace it. */
    struct wait long_wait;
    struct wait_detail long_detail;
    uint64_t sampled_ns;      /* when the reading of its latest stack in a wait began */
    uint64_t request_mark_ns; /* when it last began or ended a request */
    stack_id running_stack;
    uint64_t running_ns;
    /* The wait of another thread that this one is the cause of. */
    int32_t waiter_tid;
    uint64_t waiter_start_ns;
    bool waiter_wants_lock;
    int64_t epoll_fd; /* of its latest epoll_wait, plus one; or 0 */
    bool shares_loop;
};

/* What a process was found doing, when a thread was waiting for it. */
struct other_task {
    uint64_t time_ns;
    struct cause doing;
};

struct listener {
    wait_listener *call;
    void *context;
};

struct sum_listener {
    wait_sum_listener *call;
    void *context;
};

struct waits {
    struct recorder *recorder;
    struct stacks *stacks;
    const struct source *switches, *offcpu_sampler;
    const struct source *marks; /* or NULL */
    uint64_t long_ns, tick_ns, start_ns;
    bool names_later, keeps_requests_exact;
    uint64_t summed_below_ns;
    pid_t own_pid;
    char *sudo_command;
    struct wait_tracker tracker;
    struct request_tracker requests;
    struct throttling *throttling;
    struct idmap threads;
    int32_t retired[RETIRED_MAX]; /* threads that have ended, and are about to be forgotten */
    size_t retired_count;
    VECTOR(struct record *) upcoming; /* samples of running threads, read and not yet delivered */
    VECTOR(struct listener) listeners;
    VECTOR(struct sum_listener) sum_listeners;
    struct call_list calls;
    struct exits exits;
    struct goroutines *goroutines; /* or NULL */
    struct listener goroutine_listener;
    struct handovers handovers;
    struct other_task other_tasks[OTHER_TASKS_KEPT];
    size_t other_task_count;
    struct clients_summary clients;
    uint64_t clients_waited_until_ns;
};

/* Begins to watch the thread at `time_ns`, if it is new. */
static struct thread *thread_of(struct waits *waits, int32_t tid, uint64_t time_ns)
{
    struct thread *thread = idmap_ensure(&waits->threads, tid, sizeof *thread);
    if (!thread->summary.born_ns)
        thread->summary = thread_summary_begin(time_ns, waits->long_ns, waits->tick_ns);
    return thread;
}

static stack_id stack_of(struct waits *waits, const struct record *record)
{
    const struct raw_stack *raw = record->kind == RECORD_WAKE     ? &record->wake.stack
                                  : record->kind == RECORD_SAMPLE ? &record->sample.stack
                                                                  : &record->snapshot.stack;
    if (!raw->registers && !raw->kernel_depth && !raw->user_depth)
        return EMPTY_STACK;
    return stacks_intern(waits->stacks, record, NULL);
}

static stack_id named_stack(struct waits *waits, const struct record *record)
{
    stack_id stack = stack_of(waits, record);
    if (!waits->names_later)
        stacks_name(waits->stacks, stack);
    return stack;
}

/* The thread, with its detail made ready for `wait` unless it is that wait's already. */
static struct thread *detail_for(struct waits *waits, const struct wait *wait)
{
    struct thread *thread = thread_of(waits, wait->tid, wait->start_ns);
    if (thread->wait_start_ns != wait->start_ns) {
        thread->wait_start_ns = wait->start_ns;
        thread->pid = wait->pid;
        thread->wait_end_ns = 0;
        thread->wait_kind = wait->kind;
        thread->detail = (struct wait_detail){0};
    }
    return thread;
}

static struct blocker blocker_of(const struct waits *waits, int32_t pid, int32_t tid,
                                 uint64_t time_ns)
{
    struct blocker blocker = {.pid = pid, .tid = tid, .time_ns = time_ns};
    snprintf(blocker.comm, sizeof blocker.comm, "%s", recorder_thread_name(waits->recorder, tid));
    return blocker;
}

/* If that thread was in a long wait of its own after `since_ns`, says so and returns its detail. */
static const struct wait_detail *add_own_wait(const struct waits *waits, struct blocker *blocker,
                                              uint64_t since_ns)
{
    const struct thread *thread = idmap_get(&waits->threads, blocker->tid);
    if (!thread || thread->long_wait.start_ns + thread->long_wait.duration_ns <= since_ns)
        return NULL;
    blocker->waited_ns = thread->long_wait.duration_ns;
    blocker->waited_kind = thread->long_wait.kind;
    blocker->waited_stack = thread->long_detail.stack;
    return &thread->long_detail;
}

/* Notes go into files that are passed on, so the arguments of a command are not repeated. */
static void advise_sudo(struct waits *waits)
{
    struct notes *notes = recorder_notes(waits->recorder);
    if (waits->sudo_command || geteuid() == 0)
        return;
    if (recorder_target(waits->recorder)->spec->argv) {
        notes_add(notes, "To see those stacks, run the same command with sudo.");
        return;
    }
    char *command = own_command_line();
    waits->sudo_command = xasprintf("sudo %s", command);
    notes_add(notes, "To see those stacks, run: %s", waits->sudo_command);
    free(command);
}

const char *waits_sudo_command(const struct waits *waits)
{
    return waits->sudo_command;
}

/* The cause. Who it is comes with the off-CPU sample; what they did is known once the wait ends. */

static bool is_asleep(const struct waits *waits, int32_t tid)
{
    const struct wait *wait = wait_tracker_current(&waits->tracker, tid);
    return wait && wait->blocked;
}

/* A task that is not the target's is introduced for one nanosecond. */
static struct thread *target_thread(const struct waits *waits, int32_t tid)
{
    struct thread *thread = idmap_get(&waits->threads, tid);
    bool is_guest =
        thread && thread->summary.ended && thread->summary.until_ns <= thread->summary.born_ns + 1;
    return is_guest ? NULL : thread;
}

static void set_cause(struct waits *waits, const struct wait *wait, struct wait_detail *detail,
                      struct cause cause)
{
    struct thread *other = target_thread(waits, cause.tid);
    if (other && !other->summary.ended) {
        snprintf(cause.comm, sizeof cause.comm, "%s",
                 recorder_thread_name(waits->recorder, cause.tid));
        cause.running = !is_asleep(waits, cause.tid);
        other->waiter_tid = wait->tid;
        other->waiter_start_ns = wait->start_ns;
        other->waiter_wants_lock = cause.relation == RELATION_MUTEX ||
                                   cause.relation == RELATION_RUNTIME_LOCK ||
                                   cause.relation == RELATION_FILE_LOCK;
    }
    detail->cause = cause;
}

static bool is_waited_for(const struct waits *waits, const struct thread *thread)
{
    const struct wait *wait =
        thread->waiter_tid ? wait_tracker_current(&waits->tracker, thread->waiter_tid) : NULL;
    return wait && wait->start_ns == thread->waiter_start_ns;
}

/* Under a lock on the whole interpreter, the one thread that is awake has it. */
static int32_t only_thread_awake(const struct waits *waits, int32_t pid)
{
    int32_t found = 0;
    idmap_each (slot, &waits->threads) {
        const struct thread *thread = slot->value;
        if (thread->pid != pid || thread->summary.ended || is_asleep(waits, (int32_t)slot->key))
            continue;
        if (found)
            return 0;
        found = (int32_t)slot->key;
    }
    return found;
}

static void find_holder(struct waits *waits, const struct record *record, const struct wait *wait,
                        struct thread *thread, struct runtime_lock lock)
{
    const struct thread_call *call = record->snapshot.call;
    struct wait_detail *detail = &thread->detail;
    struct cause cause = {
        .relation = RELATION_RUNTIME_LOCK, .pid = wait->pid, .tid = lock.holder_tid};
    if (!lock.name && thread->wait_kind == WAIT_CONDITION &&
        (lock.name = stack_lock_name(&waits->calls, stacks_table(waits->stacks)))) {
        cause.relation = RELATION_TIMING;
        cause.tid = only_thread_awake(waits, wait->pid);
    }
    detail->lock_name = lock.name;
    if (lock.name) {
        thread->wait_kind = WAIT_LOCK;
    } else if (thread->wait_kind == WAIT_LOCK) {
        cause.relation = RELATION_MUTEX;
        cause.tid = call->lock_owner;
    } else if (thread->wait_kind == WAIT_CHILD && call->number == SYS_futex &&
               target_thread(waits, (int32_t)call->arguments[2])) {
        cause.relation = RELATION_CHILD; /* a join waits until that word is no longer the id */
        cause.tid = (int32_t)call->arguments[2];
    }
    if (!cause.tid || cause.tid == wait->tid)
        return;
    set_cause(waits, wait, detail, cause);
    if (cause.relation == RELATION_MUTEX || cause.relation == RELATION_RUNTIME_LOCK)
        detail->holder = blocker_of(waits, wait->pid, cause.tid, record->time_ns);
}

static void on_other_task(struct waits *waits, const struct record *record)
{
    const struct stack_table *table = stacks_table(waits->stacks);
    struct cause doing = {.pid = record->pid,
                          .tid = record->tid,
                          .running = record->snapshot.call->state == 'R',
                          .stack = named_stack(waits, record)};
    stack_table_calls(table, doing.stack, &waits->calls);
    if (!doing.running)
        doing.waiting = wait_kind_of(record->snapshot.call, &waits->calls, table);
    waits->other_tasks[waits->other_task_count++ % OTHER_TASKS_KEPT] =
        (struct other_task){record->time_ns, doing};
}

static void on_other_end(struct waits *waits, const struct record *record)
{
    const struct other_end *end = record->other_end;
    for (size_t i = 0; i < OTHER_TASKS_KEPT; i++) {
        struct other_task *task = &waits->other_tasks[i];
        if (task->doing.tid == record->tid && task->time_ns + 1 == record->time_ns) {
            task->doing.awaits_work = end->awaited == AWAITED_WORK;
            return;
        }
    }
    const struct wait *wait = wait_tracker_current(&waits->tracker, record->tid);
    struct thread *thread = idmap_get(&waits->threads, record->tid);
    if (!wait || !thread || thread->wait_start_ns != wait->start_ns)
        return;
    thread->detail.awaited = end->awaited ?: thread->detail.awaited;
    if (end->awaited == AWAITED_ROOM && thread->wait_kind == WAIT_EVENTS)
        thread->wait_kind = WAIT_OUTPUT;
    if (end->awaited == AWAITED_REPLY && thread->wait_kind == WAIT_UNKNOWN)
        thread->wait_kind = WAIT_INPUT;
    if (end->relation || end->awaited == AWAITED_WORK)
        set_cause(waits, wait, &thread->detail, cause_of_other_end(end));
}

/* A thread that another waits for is of interest wherever it runs. */
static void on_cpu_sample(struct waits *waits, const struct record *record)
{
    struct thread *thread = idmap_get(&waits->threads, record->tid);
    if (!thread || thread->running_ns >= thread->waiter_start_ns || !is_waited_for(waits, thread))
        return;
    thread->running_stack = stack_of(waits, record);
    thread->running_ns = thread->running_stack ? record->time_ns : 0;
}

static bool covers_half(const struct wait *wait, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t from_ns = MAX(start_ns, wait->start_ns);
    return start_ns &&
           MIN(end_ns, wait->start_ns + wait->duration_ns) >= from_ns + wait->duration_ns / 2;
}

static void set_waiting(struct cause *cause, enum wait_kind kind, const struct wait_detail *detail)
{
    cause->running = kind == WAIT_CPU;
    cause->waiting = cause->running ? WAIT_UNKNOWN : kind;
    cause->awaits_work = detail->awaited == AWAITED_WORK;
    cause->stack = detail->stack;
}

/* A thread that only naps can be caught awake, and that moment does not stand for the wait. */
static bool may_have_run_for_half(const struct thread_summary *summary, const struct wait *wait)
{
    uint64_t end_ns = wait->start_ns + wait->duration_ns;
    uint64_t since_last_wait_ns = end_ns - MIN(summary->until_ns, end_ns);
    return summary->on_cpu_ns + summary->runnable_ns + since_last_wait_ns >= wait->duration_ns / 2;
}

static void add_what_cause_did(const struct waits *waits, const struct wait *wait,
                               struct cause *cause)
{
    for (size_t i = 0; i < OTHER_TASKS_KEPT && !cause->stack; i++) {
        const struct other_task *task = &waits->other_tasks[i];
        if (cause->pid && task->doing.pid == cause->pid && cause->pid != wait->pid &&
            task->time_ns - wait->start_ns <= wait->duration_ns) {
            cause->tid = task->doing.tid;
            cause->running = task->doing.running;
            cause->waiting = task->doing.waiting;
            cause->awaits_work = task->doing.awaits_work;
            cause->stack = task->doing.stack;
        }
    }
    const struct thread *other = target_thread(waits, cause->tid);
    cause->in_target = other || target_thread(waits, cause->pid);
    if (!other)
        return;
    if (!other->summary.ended) /* a runtime's name for it comes with its first stack */
        snprintf(cause->comm, sizeof cause->comm, "%s",
                 recorder_thread_name(waits->recorder, cause->tid));
    const struct wait *its = &other->long_wait;
    if (covers_half(wait, its->start_ns, its->start_ns + its->duration_ns)) {
        set_waiting(cause, its->kind, &other->long_detail);
    } else if (covers_half(wait, other->wait_start_ns, other->wait_end_ns ?: UINT64_MAX)) {
        set_waiting(cause, other->wait_kind, &other->detail);
    } else if (other->running_ns >= wait->start_ns &&
               (!cause->stack || may_have_run_for_half(&other->summary, wait))) {
        set_waiting(cause, WAIT_CPU, &(struct wait_detail){.stack = other->running_stack});
    }
}

/* The waiters of a condition, such as the GIL's, sleep on either of two adjacent words. */
static bool is_same_lock(const struct wait_detail *a, const struct wait_detail *b)
{
    if (a->futex && b->futex &&
        MAX(a->futex, b->futex) - MIN(a->futex, b->futex) <= sizeof(uint32_t))
        return true;
    return a->lock_name && a->lock_name == b->lock_name && a->stack == b->stack;
}

/* A lock names its holder of the moment. One that spent most of the wait in the same queue is not
 * to blame, but the holder that it had found may be. */
static void pass_over_fellow_waiter(const struct waits *waits, const struct wait *wait,
                                    struct wait_detail *detail)
{
    const struct thread *other =
        detail->holder.tid ? target_thread(waits, detail->holder.tid) : NULL;
    if (!other)
        return;
    const struct wait *its = &other->long_wait;
    const struct wait_detail *theirs =
        covers_half(wait, its->start_ns, its->start_ns + its->duration_ns) ? &other->long_detail
        : covers_half(wait, other->wait_start_ns, other->wait_end_ns ?: UINT64_MAX) ? &other->detail
                                                                                    : NULL;
    if (!theirs || !is_same_lock(detail, theirs))
        return;
    const struct thread *first = target_thread(waits, theirs->holder.tid);
    bool is_known = first && theirs->holder.tid != wait->tid &&
                    !(covers_half(wait, first->wait_start_ns, first->wait_end_ns ?: UINT64_MAX) &&
                      is_same_lock(detail, &first->detail));
    detail->holder = is_known ? theirs->holder : (struct blocker){0};
    detail->cause = is_known ? theirs->cause : (struct cause){0};
}

static void complete_cause(struct waits *waits, const struct wait *wait, struct wait_detail *detail)
{
    struct cause *cause = &detail->cause;
    if ((!cause->relation || cause->relation == RELATION_TIMING) && detail->waker_count) {
        const struct blocker *waker = detail->wakers;
        *cause = (struct cause){.relation = RELATION_WAKER,
                                .pid = waker->pid,
                                .tid = waker->tid,
                                .running = true,
                                .stack = waker->stack};
        snprintf(cause->comm, sizeof cause->comm, "%s", waker->comm);
    }
    if (cause->relation)
        add_what_cause_did(waits, wait, cause);
    if (wait->duration_ns < MAX(waits->long_ns, HANDOVER_WAIT_NS))
        return;
    /* A waker that was itself only next in line says less than the first holder does. */
    if (!cause->relation || (cause->relation == RELATION_WAKER && cause->stack == detail->stack)) {
        struct cause inferred = handovers_explain(&waits->handovers, wait);
        *cause = inferred.relation ? inferred : *cause;
    }
    handovers_add(&waits->handovers, wait, recorder_thread_name(waits->recorder, wait->tid));
}

/* Clients. */

static void on_clients(struct waits *waits, const struct record *record)
{
    const struct clients *clients = record->clients;
    idmap_each (slot, &waits->threads) {
        struct thread *thread = slot->value;
        if (thread->pid == record->pid && thread->wait_start_ns && !thread->wait_end_ns)
            client_evidence_add_poll(&thread->detail.clients, clients,
                                     record->time_ns - thread->wait_start_ns);
    }
    waits->clients.seen |= clients->active || clients->longest_ns;
    if (!clients->longest_ns)
        return;
    uint64_t counted_ns = MAX(waits->clients_waited_until_ns, waits->start_ns);
    waits->clients.waiting_ns +=
        MIN(clients->longest_ns, record->time_ns - MIN(counted_ns, record->time_ns));
    waits->clients_waited_until_ns = record->time_ns;
    if (clients->longest_ns > waits->clients.longest_wait_ns) {
        waits->clients.longest_wait_ns = clients->longest_ns;
        waits->clients.pid = record->pid;
    }
}

static void note_epoll_set(struct waits *waits, struct thread *thread, int64_t fd)
{
    if (thread->epoll_fd == fd + 1)
        return;
    thread->epoll_fd = fd + 1;
    idmap_each (slot, &waits->threads) {
        struct thread *other = slot->value;
        if (other != thread && other->pid == thread->pid && other->epoll_fd == thread->epoll_fd &&
            !other->summary.ended)
            other->shares_loop = thread->shares_loop = true;
    }
}

/* Sums. */

static void report_sum(struct waits *waits, struct thread *thread, int32_t tid, uint64_t until_ns)
{
    struct wait_sum sum;
    if (!thread->account.open || !wait_account_take(&thread->account, until_ns, &sum))
        return;
    sum.pid = thread->pid;
    sum.tid = tid;
    thread_summary_add_sum(&thread->summary, &sum);
    vector_each (listener, &waits->sum_listeners)
        listener->call(&sum, listener->context);
}

static void note_summing(struct waits *waits)
{
    if (!waits->summed_below_ns)
        notes_add(recorder_notes(waits->recorder),
                  "Summed: the target switched so often that recording each switch would have "
                  "slowed it. Meanwhile, the totals of its short waits came from the scheduler, "
                  "and its long waits from polling, which is good to a few milliseconds. --exact "
                  "records every switch.");
    waits->summed_below_ns = MAX(SUMMED_BELOW_NS, 2 * switches_resolution_ns(waits->switches));
}

/* A sum ends where a wait that is under way begins, since that one may turn out to be long. */
static void on_schedule(struct waits *waits, const struct record *record)
{
    struct thread *thread = thread_of(waits, record->tid, record->time_ns);
    const struct thread_summary *summary = &thread->summary;
    const struct wait *wait = wait_tracker_current(&waits->tracker, record->tid);
    uint64_t until_ns = wait ? wait->start_ns : record->time_ns;
    struct wait_account *account = &thread->account;
    if (summary->ended)
        return;
    thread->pid = record->pid;
    note_summing(waits);
    if (record->schedule.first)
        *account = (struct wait_account){.open = true, .from_ns = MAX(until_ns, summary->until_ns)};
    else if (!account->open) /* a new thread, whose record reaches back to its birth */
        *account = (struct wait_account){
            .open = true, .from_ns = summary->until_ns, .running_ns = -(int64_t)summary->on_cpu_ns};
    wait_account_add(account, record);
    account->seen_asleep |= wait && wait->blocked;
    if (record->schedule.last || until_ns >= account->from_ns + SUM_INTERVAL_NS)
        report_sum(waits, thread, record->tid, until_ns);
    account->open = !record->schedule.last;
}

static void sum_or_set_apart(struct waits *waits, struct thread *thread, struct wait *wait)
{
    thread->account.seen_asleep |= wait->blocked;
    wait->summed = wait->duration_ns < waits->summed_below_ns;
    if (wait->summed)
        return;
    report_sum(waits, thread, wait->tid, wait->start_ns);
    wait_account_skip(&thread->account, wait);
}

/* Records. */

static uint32_t depth_of(const struct call_list *stack, const struct stack_table *table)
{
    bool is_whole =
        stack->calls.count && table->modules.items[stack->calls.items->module].kind != MODULE_LABEL;
    return is_whole ? (uint32_t)stack->calls.count : 0;
}

static void on_snapshot(struct waits *waits, const struct record *record)
{
    const struct thread_call *call = record->snapshot.call;
    const struct wait *wait = wait_tracker_current(&waits->tracker, record->tid);
    if (call->denied)
        advise_sudo(waits);
    if (call->state == 'R' && record->snapshot.stack.registers) {
        struct thread *thread = thread_of(waits, record->tid, record->time_ns);
        thread->running_stack = named_stack(waits, record);
        thread->running_ns = record->time_ns;
        return;
    }
    if (!wait || wait->start_ns > call->began_ns) /* it ran while it was being read */
        return;
    struct thread *thread = detail_for(waits, wait);
    struct wait_detail *detail = &thread->detail;
    detail->stack = named_stack(waits, record);
    struct runtime_lock lock =
        detail->stack ? stacks_runtime_lock(waits->stacks) : (struct runtime_lock){0};
    thread->sampled_ns = call->began_ns;
    detail->denied = call->denied;
    detail->call = syscall_name(call->number);
    /* Only its callers tell a wait for a lock from one for a condition. */
    if (waits->names_later && detail->call &&
        (has_prefix(detail->call, "futex") || has_prefix(detail->call, "restart_syscall")))
        stacks_name_promptly(waits->stacks, detail->stack);
    memcpy(detail->file, call->file, sizeof detail->file);
    const struct stack_table *table = stacks_table(waits->stacks);
    stack_table_calls(table, detail->stack, &waits->calls);
    thread->wait_kind = wait_kind_of(call, &waits->calls, table);
    detail->depth = depth_of(&waits->calls, table);
    detail->futex = call->number == SYS_futex ? call->arguments[0] : 0;
    detail->blocks_loop = stack_blocks_loop(&waits->calls, table);
    if (stack_awaits_work(&waits->calls, table))
        detail->awaited = AWAITED_WORK;
    if (detail->call && has_prefix(detail->call, "epoll"))
        note_epoll_set(waits, thread, (int)call->arguments[0]);
    if (call->state != 'R')
        find_holder(waits, record, wait, thread, lock);
}

static void on_mark(struct waits *waits, const struct record *record)
{
    if (!mark_bounds_request(record->mark.kind))
        return;
    struct thread *thread = idmap_get(&waits->threads, record->tid);
    if (thread)
        thread->request_mark_ns = record->time_ns;
}

static void on_wake(struct waits *waits, const struct record *record)
{
    const struct wait *wait = wait_tracker_current(&waits->tracker, record->wake.woken_tid);
    /* The filter lags behind, and for a moment lets through the thread's next, short waits. */
    if (!wait || record->time_ns < wait->start_ns + (wait->began_earlier ? 0 : waits->long_ns))
        return;
    struct wait_detail *detail = &detail_for(waits, wait)->detail;
    if (detail->woken_ns)
        return;
    detail->woken_ns = record->time_ns;
    detail->woken_by_interrupt = record->wake.by_interrupt;
    if (record->wake.by_interrupt)
        return;
    struct blocker *waker = &detail->wakers[detail->waker_count++];
    *waker = blocker_of(waits, record->pid, record->tid, record->time_ns);
    waker->stack = stack_of(waits, record);
    const struct wait_detail *earlier = add_own_wait(waits, waker, wait->start_ns);
    for (size_t i = 0; earlier && i < MIN(earlier->waker_count, WAKER_CHAIN_MAX - 1); i++)
        detail->wakers[detail->waker_count++] = earlier->wakers[i];
}

/* The sample comes a moment after the end of the wait that it is for, so it is fetched ahead. */
static void add_stack_of_runnable(struct waits *waits, const struct wait *wait)
{
    uint64_t end_ns = wait->start_ns + wait->duration_ns;
    for (size_t i = 0; i < waits->upcoming.count; i++) { /* it can grow while a stack is named */
        const struct record *sample = waits->upcoming.items[i];
        if (sample->tid == wait->tid && sample->time_ns - end_ns < JUST_RESUMED_NS)
            detail_for(waits, wait)->detail.stack = named_stack(waits, sample);
    }
}

static void free_thread(void *value)
{
    struct thread *thread = value;
    if (thread)
        thread_summary_free(&thread->summary);
    free(thread);
}

/* A thread often ends just after it has released what another waits for, and is still needed to
 * explain that wait. */
static void retire_thread(struct waits *waits, int32_t tid, uint64_t time_ns)
{
    int32_t *slot = &waits->retired[waits->retired_count++ % RETIRED_MAX];
    const struct thread *oldest = idmap_get(&waits->threads, *slot);
    if (oldest && oldest->summary.ended)
        free_thread(idmap_remove(&waits->threads, *slot));
    *slot = tid;
    struct thread *thread = thread_of(waits, tid, time_ns);
    report_sum(waits, thread, tid, MIN(thread->account.read_ns, time_ns));
    thread->account.open = false;
    if (!thread->summary.ended)
        thread_summary_end(&thread->summary, time_ns);
}

/* Polling finds that a thread has ended up to a round after its last wait. */
static bool cut_short(const struct waits *waits, struct wait wait)
{
    uint64_t lag_ns = switches_resolution_ns(waits->switches) ? POLLED_EXIT_LAG_NS : 0;
    uint64_t end_ns = wait.start_ns + wait.duration_ns;
    for (size_t i = 0; i < MIN(waits->exits.count, EXITS_KEPT); i++)
        if (waits->exits.latest[i].tid == wait.tid &&
            waits->exits.latest[i].time_ns - end_ns < lag_ns)
            wait.duration_ns = waits->exits.latest[i].time_ns - wait.start_ns;
    const struct wait *leader = wait_tracker_current(&waits->tracker, wait.pid);
    bool leader_asleep = !lag_ns && leader && leader->blocked;
    return exits_cut_short(&waits->exits, recorder_target(waits->recorder), leader_asleep, &wait);
}

static void on_wait(struct wait *wait, void *context)
{
    struct waits *waits = context;
    if (wait->pid == waits->own_pid) /* -a sees cst too */
        return;
    struct thread *thread = thread_of(waits, wait->tid, wait->start_ns);
    bool is_long = wait->duration_ns >= waits->long_ns;
    if (thread->wait_start_ns == wait->start_ns && thread->wait_kind != WAIT_UNKNOWN)
        wait->kind = thread->wait_kind;
    wait->blocked &= wait->kind != WAIT_CPU; /* it had been woken long before it got a CPU */
    if (wait->blocked && is_long)
        wait->unfinished |= cut_short(waits, *wait);
    if (!wait->blocked && is_long)
        add_stack_of_runnable(waits, wait);
    if (!wait->blocked && wait->duration_ns >= SHORTEST_THROTTLE_NS &&
        throttling_explains(waits->throttling, wait->start_ns, wait->duration_ns))
        wait->kind = WAIT_THROTTLED;
    wait->resolution_ns = switches_resolution_between(waits->switches, wait->start_ns,
                                                      wait->start_ns + wait->duration_ns);
    if (thread->account.open)
        sum_or_set_apart(waits, thread, wait);

    struct wait_detail *detail = thread->wait_start_ns == wait->start_ns ? &thread->detail : NULL;
    if (detail) {
        detail->outdated =
            thread->sampled_ns >= wait->start_ns && thread->request_mark_ns > thread->sampled_ns;
        detail->waker_count = wait->unfinished ? 0 : detail->waker_count;
        pass_over_fellow_waiter(waits, wait, detail);
        add_own_wait(waits, &detail->holder, wait->start_ns);
        detail->holds_lock = thread->waiter_wants_lock && is_waited_for(waits, thread);
        detail->shares_loop = thread->shares_loop;
        thread->wait_end_ns = wait->start_ns + wait->duration_ns;
        wait->detail = detail;
        if (wait->blocked)
            complete_cause(waits, wait, detail);
    }
    /* A waiting thread makes no marks, so it is still in the request in which it began to wait. */
    wait->in_request = request_tracker_current(&waits->requests, wait->tid) != NULL;
    const struct wait_site *site = thread_summary_add(&thread->summary, wait);
    wait->verdict = idle_judge_wait(&thread->summary, site, wait);
    if (detail && is_long) {
        thread->long_wait = *wait;
        thread->long_detail = *detail;
    }
    vector_each (listener, &waits->listeners)
        listener->call(wait, listener->context);
}

static void on_dropped_wait(const struct wait *wait, void *context)
{
    struct thread *thread = thread_of(context, wait->tid, wait->start_ns);
    thread->wait_end_ns = thread->wait_end_ns ?: thread->wait_start_ns;
    if (!thread->account.open)
        thread_summary_skip(&thread->summary, wait->start_ns, wait->duration_ns);
}

static bool is_running_sample(const struct waits *waits, const struct record *record)
{
    return record->source == waits->offcpu_sampler && record->kind == RECORD_SNAPSHOT &&
           record->snapshot.call->state == 'R' && record->snapshot.stack.registers;
}

static void on_early_record(const struct record *record, void *context)
{
    struct waits *waits = context;
    size_t size;
    exits_add(&waits->exits, record);
    if (waits->keeps_requests_exact && record->kind == RECORD_MARK &&
        mark_bounds_request(record->mark.kind))
        switches_keep_exact(waits->switches);
    if (is_running_sample(waits, record))
        vector_push(&waits->upcoming, record_copy(record, &size));
}

static void drop_upcoming(struct waits *waits, uint64_t until_ns)
{
    size_t kept = 0;
    vector_each (record, &waits->upcoming) {
        if ((*record)->time_ns <= until_ns)
            free(*record);
        else
            waits->upcoming.items[kept++] = *record;
    }
    waits->upcoming.count = kept;
}

static void on_offcpu_record(struct waits *waits, const struct record *record)
{
    if (record->kind == RECORD_SNAPSHOT && record->snapshot.call->of_other_end)
        on_other_task(waits, record);
    else if (record->kind == RECORD_SNAPSHOT)
        on_snapshot(waits, record);
    else if (record->kind == RECORD_OTHER_END)
        on_other_end(waits, record);
    else if (record->kind == RECORD_CLIENTS)
        on_clients(waits, record);
    else if (record->kind == RECORD_WAKE)
        on_wake(waits, record);
}

static void on_record(const struct record *record, void *context)
{
    struct waits *waits = context;
    if (record->source == waits->switches || record->kind == RECORD_EXIT)
        wait_tracker_add(&waits->tracker, record);
    if (waits->marks && (record->kind != RECORD_GAP || record->source == waits->marks))
        request_tracker_add(&waits->requests, record);
    if (record->kind == RECORD_FORK) /* its id may have been another thread's */
        free_thread(idmap_remove(&waits->threads, record->tid));
    if (record->kind == RECORD_FORK || record->kind == RECORD_COMM)
        thread_of(waits, record->tid, record->time_ns)->pid = record->pid;
    else if (record->kind == RECORD_EXIT)
        retire_thread(waits, record->tid, record->time_ns);
    else if (record->source == waits->offcpu_sampler)
        on_offcpu_record(waits, record);
    else if (record->kind == RECORD_SAMPLE)
        on_cpu_sample(waits, record);
    else if (record->kind == RECORD_SCHEDULE && record->source == waits->switches)
        on_schedule(waits, record);
    else if (record->kind == RECORD_MARK)
        on_mark(waits, record);
    if (is_running_sample(waits, record))
        drop_upcoming(waits, record->time_ns);
}

/* A thread that sleeps through the whole run makes no record at all, so /proc has to say. */
static void on_start(void *context)
{
    struct waits *waits = context;
    struct target *target = recorder_target(waits->recorder);
    wait_tracker_free(&waits->tracker);
    request_tracker_free(&waits->requests);
    idmap_free(&waits->threads, free_thread);
    waits->clients = (struct clients_summary){0};
    waits->start_ns = recorder_now_ns(waits->recorder);
    vector_each (tid, &target->threads.ids) {
        uint64_t now_ns = recorder_now_ns(waits->recorder);
        pid_t pid = target_process_of(target, *tid);
        struct task_stat stat;
        if (pid && procfs_stat(pid, *tid, &stat) && !strchr("ZX", stat.state))
            wait_tracker_adopt(&waits->tracker, pid, *tid, stat.state != 'R', now_ns);
    }
}

static void complete_goroutine_cause(const struct wait *wait, struct cause *cause, void *context)
{
    add_what_cause_did(context, wait, cause);
}

static void on_goroutine_wait(const struct wait *wait, void *context)
{
    const struct listener *listener = &((struct waits *)context)->goroutine_listener;
    if (listener->call)
        listener->call(wait, listener->context);
}

struct waits *waits_attach(struct recorder *recorder, struct stacks *stacks,
                           const struct waits_options *options)
{
    struct waits *waits = xmalloc(sizeof *waits);
    *waits =
        (struct waits){.recorder = recorder,
                       .stacks = stacks,
                       .own_pid = getpid(),
                       .long_ns = options->sure_ns / 2,
                       .names_later = options->names_later,
                       .tracker = {.ended = on_wait, .dropped = on_dropped_wait, .context = waits},
                       .throttling = throttling_attach(recorder)};
    waits->switches = switches_add(recorder);
    if (options->may_sum)
        switches_allow_sums(recorder, waits->switches);
    waits->tick_ns =
        options->tick_ns ?: MIN(MAX(options->sure_ns / 4, NS_PER_MS / 2), 25 * NS_PER_MS);
    waits->offcpu_sampler = offcpu_sampler_add(
        recorder, &(struct offcpu_sampler_options){
                      .switches = waits->switches,
                      .tick_ns = waits->tick_ns,
                      .long_ns = waits->long_ns,
                      .offcpu_samples = options->offcpu_samples ?: DEFAULT_OFFCPU_SAMPLES,
                      .running_stacks = options->running_stacks,
                      .wakers = options->wakers,
                      .other_stacks = options->wakers || options->other_stacks});
    stacks_expect_symbolization(stacks);
    recorder_on_start(recorder, on_start, waits);
    recorder_add_early_sink(recorder, on_early_record, waits);
    if (options->wakers)
        waits->goroutines = goroutines_attach(
            recorder, stacks,
            (struct goroutine_hooks){complete_goroutine_cause, on_goroutine_wait, waits});
    recorder_add_sink(recorder, on_record, waits);
    return waits;
}

void waits_add_listener(struct waits *waits, wait_listener *listener, void *context)
{
    vector_push(&waits->listeners, (struct listener){listener, context});
}

void waits_add_sum_listener(struct waits *waits, wait_sum_listener *listener, void *context)
{
    vector_push(&waits->sum_listeners, (struct sum_listener){listener, context});
}

void waits_keep_requests_exact(struct waits *waits)
{
    waits->keeps_requests_exact = true;
}

void waits_set_goroutine_listener(struct waits *waits, wait_listener *listener, void *context)
{
    waits->goroutine_listener = (struct listener){listener, context};
}

void waits_each_parked(const struct waits *waits, summary_visitor *visit, void *context)
{
    if (waits->goroutines)
        goroutines_each_summary(waits->goroutines, visit, context);
}

void waits_follow_requests(struct waits *waits, const struct source *marks)
{
    waits->marks = marks;
    waits->requests.tasks_polled = !target_uses_perf(recorder_target(waits->recorder)->spec);
}

void waits_finish(struct waits *waits)
{
    uint64_t end_ns = recorder_result(waits->recorder)->end_ns;
    if (waits->goroutines)
        goroutines_finish(waits->goroutines, end_ns);
    wait_tracker_finish(&waits->tracker, end_ns);
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    drop_upcoming(waits, UINT64_MAX);
    vector_free(&waits->upcoming);
    vector_free(&waits->listeners);
    vector_free(&waits->sum_listeners);
    vector_free(&waits->calls.calls);
    idmap_free(&waits->threads, free_thread);
    wait_tracker_free(&waits->tracker);
    request_tracker_free(&waits->requests);
    goroutines_free(waits->goroutines);
    throttling_free(waits->throttling);
    free(waits->sudo_command);
    free(waits);
}

const struct source *waits_switches(const struct waits *waits)
{
    return waits->switches;
}

const struct stack_table *waits_table(const struct waits *waits)
{
    return stacks_table(waits->stacks);
}

struct clients_summary waits_clients(const struct waits *waits)
{
    return waits->clients;
}

uint64_t waits_summed_below_ns(const struct waits *waits)
{
    return waits->summed_below_ns;
}

uint64_t waits_tick_ns(const struct waits *waits)
{
    return waits->tick_ns;
}

uint64_t waits_start_ns(const struct waits *waits)
{
    return waits->start_ns;
}

void waits_name_causes(struct waits *waits, const struct wait *wait)
{
    if (!wait || !wait->detail)
        return;
    stacks_name(waits->stacks, wait->detail->cause.stack);
    for (size_t i = 0; i < wait->detail->waker_count; i++)
        stacks_name(waits->stacks, wait->detail->wakers[i].stack);
}

stack_id waits_running_stack(struct waits *waits, int32_t tid, uint64_t since_ns)
{
    const struct thread *thread = idmap_get(&waits->threads, tid);
    return thread && thread->running_ns >= since_ns ? thread->running_stack : EMPTY_STACK;
}

bool waits_under_way(const struct waits *waits, int32_t tid, uint64_t now_ns, struct wait *wait,
                     struct wait_detail *detail)
{
    const struct wait *current = wait_tracker_current(&waits->tracker, tid);
    const struct thread *thread = idmap_get(&waits->threads, tid);
    if (!current || current->start_ns < waits->tracker.gap_until_ns)
        return false;
    *wait = *current;
    wait->duration_ns = now_ns - MIN(now_ns, wait->start_ns);
    wait->unfinished = true;
    if (thread && thread->wait_start_ns == wait->start_ns) {
        wait->kind = thread->wait_kind ?: wait->kind;
        wait->blocked &= wait->kind != WAIT_CPU;
        *detail = thread->detail;
        pass_over_fellow_waiter(waits, wait, detail);
        wait->detail = detail;
        if (detail->cause.relation)
            add_what_cause_did(waits, wait, &detail->cause);
    }
    return true;
}
