/* Joins what the sleepers source finds out to the waits that the switches delimit. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/own_command.h"
#include "core/tracepoints/syscalls.h"
#include "models/offcpu/waits_state.h"

/* A sample this soon after a thread got a CPU back shows where it had lost it. */
#define JUST_RESUMED_NS NS_PER_MS

struct thread *waits_thread(struct waits *waits, int32_t tid, uint64_t time_ns)
{
    struct thread *thread = idmap_ensure(&waits->threads, tid, sizeof *thread);
    if (!thread->watched_since_ns)
        thread->watched_since_ns = time_ns;
    return thread;
}

static stack_id named_stack(struct waits *waits, int32_t pid, const struct raw_stack *raw)
{
    if (!raw->registers && !raw->kernel_depth && !raw->user_depth)
        return EMPTY_STACK;
    stack_id stack = stacks_intern_raw(waits->stacks, pid, raw);
    if (!waits->names_later)
        stacks_name(waits->stacks, stack);
    return stack;
}

/* The thread, with its detail made ready for `wait` unless it is that wait's already. */
static struct thread *detail_for(struct waits *waits, const struct wait *wait)
{
    struct thread *thread = waits_thread(waits, wait->tid, wait->start_ns);
    if (thread->wait_start_ns != wait->start_ns) {
        thread->wait_start_ns = wait->start_ns;
        thread->wait_kind = wait->kind;
        thread->detail = (struct wait_detail){0};
    }
    return thread;
}

static struct party party_of(const struct waits *waits, int32_t pid, int32_t tid, uint64_t time_ns)
{
    struct party party = {.pid = pid, .tid = tid, .time_ns = time_ns};
    snprintf(party.comm, sizeof party.comm, "%s", recorder_thread_name(waits->recorder, tid));
    return party;
}

const struct wait_detail *waits_add_own_wait(const struct waits *waits, struct party *party,
                                             uint64_t since_ns)
{
    const struct thread *thread = idmap_get(&waits->threads, party->tid);
    if (!thread || thread->long_wait.start_ns + thread->long_wait.duration_ns <= since_ns)
        return NULL;
    party->waited_ns = thread->long_wait.duration_ns;
    party->waited_kind = thread->long_wait.kind;
    party->waited_stack = thread->long_detail.stack;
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

void waits_on_snapshot(struct waits *waits, const struct record *record)
{
    const struct thread_call *call = record->snapshot.call;
    const struct wait *wait = wait_tracker_current(&waits->tracker, record->tid);
    if (call->denied)
        advise_sudo(waits);
    if (call->state == 'R' && record->snapshot.stack.registers) {
        struct thread *thread = waits_thread(waits, record->tid, record->time_ns);
        thread->running_stack = named_stack(waits, record->pid, &record->snapshot.stack);
        thread->running_ns = record->time_ns;
        return;
    }
    if (!wait || wait->start_ns > call->began_ns) /* it ran while it was being read */
        return;
    struct thread *thread = detail_for(waits, wait);
    struct wait_detail *detail = &thread->detail;
    detail->stack = named_stack(waits, record->pid, &record->snapshot.stack);
    thread->looked_ns = call->began_ns;
    detail->denied = call->denied;
    detail->call = syscall_name(call->number);
    /* Only its callers tell a wait for a lock from one for a condition. */
    if (waits->names_later && detail->call &&
        (has_prefix(detail->call, "futex") || has_prefix(detail->call, "restart_syscall")))
        stacks_name_promptly(waits->stacks, detail->stack);
    memcpy(detail->file, call->file, sizeof detail->file);
    stack_table_calls(stacks_table(waits->stacks), detail->stack, &waits->calls);
    thread->wait_kind = wait_kind_of(call, &waits->calls, stacks_table(waits->stacks));
    if (thread->wait_kind == WAIT_LOCK && call->lock_owner)
        detail->holder = party_of(waits, record->pid, call->lock_owner, record->time_ns);
}

void waits_on_mark(struct waits *waits, const struct record *record)
{
    if (!mark_bounds_request(record->mark.kind))
        return;
    struct thread *thread = idmap_get(&waits->threads, record->tid);
    if (thread)
        thread->request_mark_ns = record->time_ns;
}

void waits_on_wake(struct waits *waits, const struct record *record)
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
    struct party *waker = &detail->wakers[detail->waker_count++];
    *waker = party_of(waits, record->pid, record->tid, record->time_ns);
    waker->stack = named_stack(waits, record->pid, &record->wake.stack);
    const struct wait_detail *earlier = waits_add_own_wait(waits, waker, wait->start_ns);
    for (size_t i = 0; earlier && i < MIN(earlier->waker_count, WAKER_CHAIN_MAX - 1); i++)
        detail->wakers[detail->waker_count++] = earlier->wakers[i];
}

/* The sample comes a moment after the end of the wait that it is for, so it is fetched ahead. */
void waits_add_stack_of_runnable(struct waits *waits, const struct wait *wait)
{
    uint64_t end_ns = wait->start_ns + wait->duration_ns;
    for (size_t i = 0; i < waits->upcoming.count; i++) { /* it can grow while a stack is named */
        const struct record *sample = waits->upcoming.items[i];
        if (sample->tid == wait->tid && sample->time_ns - end_ns < JUST_RESUMED_NS)
            detail_for(waits, wait)->detail.stack =
                named_stack(waits, sample->pid, &sample->snapshot.stack);
    }
}
