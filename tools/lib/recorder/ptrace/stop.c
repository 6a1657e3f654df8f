#include "recorder/ptrace/stop.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process/proc.h"
#include "recorder/procfs/procfs.h"
#include "recorder/ptrace/finish.h"
#include "recorder/ptrace/siblings.h"
#include "recorder/ptrace/tracee.h"

/* Gives back the privilege that an exec lost because we were attached.
 *
 * The kernel ignores set-user-ID bits and file capabilities when a traced thread calls exec. We let
 * the new program run up to its first system call, so that it has done nothing that anyone could
 * see, and turn that call into the same exec again. That one is made after we have detached.
 */

enum {
    WORD = sizeof(uint64_t),
    EXEC_WAIT_MS = 1000
};

/* A new program's stack: argc, the arguments and the environment, each list ended by 0, and then
 * pairs of a key and a value. One of those has the name that exec was given. */
static uint64_t find_file_name(const struct tracee *tracee, uint64_t environment)
{
    uint64_t at = environment, pair[2];
    while (tracee_read(tracee, at, pair, WORD) && pair[0])
        at += WORD;
    for (at += WORD; tracee_read(tracee, at, pair, sizeof pair) && pair[0]; at += sizeof pair)
        if (pair[0] == AT_EXECFN)
            return pair[1];
    return 0;
}

/* It does not if it names a script, whose interpreter runs, or a descriptor that exec has closed.
 */
static bool names_program(const struct tracee *tracee, uint64_t address, const struct stat *program)
{
    char name[PATH_MAX] = "";
    proc_read_memory(tracee->tid, address, name, sizeof name - 1);
    char *path = xasprintf("/proc/%d/%s/%s", tracee->tid, *name == '/' ? "root" : "cwd", name);
    struct stat named;
    bool same = stat(path, &named) == 0 && named.st_dev == program->st_dev &&
                named.st_ino == program->st_ino;
    free(path);
    return same;
}

/* No other stop is asked for until we return. If each try at a slow exec met one, it would never
 * end. */
static void detach_and_await_exec(struct tracee *tracee)
{
    struct task_stat before = {0}, now;
    procfs_stat(tracee->pid, 0, &before);
    tracee_detach(tracee);
    for (int waited_ms = 0;
         waited_ms < EXEC_WAIT_MS && procfs_stat(tracee->pid, 0, &now) && now.image == before.image;
         waited_ms++)
        usleep(1000);
}

/* For a tracee in TRACEE_NEW_PROGRAM. Does nothing if the program brings no privilege. */
static void ptrace_redo_privileged_exec(struct tracee *tracee)
{
    static const char itself[] = "/proc/self/exe";
    char path[32];
    struct stat program;
    uint64_t stack = registers_stack_pointer(&tracee->registers), count;
    snprintf(path, sizeof path, "/proc/%d/exe", tracee->tid);
    if (stat(path, &program) < 0 || !tracee_read(tracee, stack, &count, WORD))
        return;
    if (!(program.st_mode & (S_ISUID | S_ISGID)) &&
        getxattr(path, "security.capability", NULL, 0) < 0)
        return;
    uint64_t arguments = stack + WORD, environment = arguments + (count + 1) * WORD;
    uint64_t name = find_file_name(tracee, environment);
    bool by_name = names_program(tracee, name, &program);

    /* The first stop is at the exit of the exec. The C library's loader makes the next call. */
    tracee->state = TRACEE_HELD;
    for (int stops = 0; stops < 2; stops++)
        if (!tracee_run_to_call(tracee))
            return;
    if (!by_name)
        name = tracee_scratch(tracee);
    struct system_call again = {.number = SYS_execve, .arguments = {name, arguments, environment}};
    if (!by_name && !tracee_write(tracee, name, itself, sizeof itself))
        return;
    registers_replace_call(tracee->tid, &again);
    detach_and_await_exec(tracee);
}

/* The stop itself. */

enum {
    CHECK_TRIES = 3
};

/* cst saw the thread running, but may have been suspended since. So this checks again. */
static int reason_not_to_stop(pid_t pid, pid_t tid)
{
    struct task_stat stat;
    if (proc_is_32_bit(tid)) /* its calls have other numbers, and could not be put right */
        return ENOEXEC;
    int reason = ptrace_reason_to_spare_siblings(pid, tid);
    if (reason)
        return reason;
    if (!procfs_stat(pid, tid, &stat)) /* last, since the other checks take a while */
        return ESRCH;
    return stat.state == 'R' ? 0 : EAGAIN;
}

static long times_preempted(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* If we lose the CPU during the checks, the thread may have started a child or gone to sleep. */
static int attach_if_running(struct tracee *tracee, pid_t pid, pid_t tid)
{
    for (int tries = 0; tries < CHECK_TRIES; tries++) {
        long before = times_preempted();
        int reason = reason_not_to_stop(pid, tid);
        if (reason || times_preempted() == before)
            return reason ?: tracee_interrupt(tracee, pid, tid);
    }
    return EAGAIN;
}

static enum stop_place place_of(const struct system_call *call)
{
    if (call->number == NO_CALL)
        return PLACE_USER_CODE;
    if (call_was_interrupted(call->result))
        return PLACE_WAIT;
    return call->number == SYS_nanosleep || call->number == SYS_clock_nanosleep ||
                   call->number == SYS_restart_syscall
               ? PLACE_AFTER_SLEEP
               : PLACE_CALL;
}

static void copy_stack(struct ptrace_stop *stop, const struct tracee *tracee,
                       const struct system_call *call)
{
    struct task_schedule schedule;
    stop->time_ns = clock_now_ns();
    stop->place = place_of(call);
    if (stop->place == PLACE_AFTER_SLEEP && procfs_schedule(stop->pid, stop->tid, &schedule))
        stop->time_slices = schedule.time_slices;
    registers_from_ptrace(&stop->registers, &tracee->registers);
    size_t copied = proc_read_memory(tracee->tid, stop->registers.value[REGISTER_SP], stop->buffer,
                                     stop->stack_bytes);
    stop->stack = (struct raw_stack){
        .registers = &stop->registers, .memory = stop->buffer, .memory_size = (uint32_t)copied};
    static __thread struct open_readers open;
    struct still_thread thread = {stop->pid, stop->tid, &stop->stack, NULL};
    stop->stack.heap_frames_size =
        heap_frames_read(&open, &stop->reader, &thread, stop->heap_frames);
    stop->stack.heap_frames = stop->stack.heap_frames_size ? stop->heap_frames : NULL;
}

static bool needed_finishing(const struct tracee *tracee, const struct system_call *call)
{
    return call->result == -EINTR ||
           (call->result > 0 && registers_result(&tracee->registers) != call->result);
}

void ptrace_stop_thread(struct ptrace_stop *stop)
{
    struct tracee tracee;
    stop->failure = attach_if_running(&tracee, stop->pid, stop->tid);
    if (stop->failure) {
        stop->stage = STOP_OVER;
        return;
    }
    if (tracee.state == TRACEE_HELD || tracee.state == TRACEE_SIGNALLED) {
        struct system_call call = tracee_current_call(&tracee);
        copy_stack(stop, &tracee, &call);
        stop->stage = STOP_COPIED;
        if (call.number != NO_CALL && tracee.state == TRACEE_HELD)
            ptrace_finish_call(&tracee, &call);
        if (call.number != NO_CALL && needed_finishing(&tracee, &call))
            ptrace_note_fragile_call(stop->tid);
    } else {
        stop->failure = ESRCH;
        if (tracee.state == TRACEE_NEW_PROGRAM)
            ptrace_redo_privileged_exec(&tracee);
    }
    tracee_detach(&tracee);
    stop->stage = STOP_OVER;
}
