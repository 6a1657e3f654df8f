#include "recorder/ptrace/finish.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/io/file.h"
#include "base/process/proc.h"
#include "recorder/ptrace/transfer.h"

#if defined(__aarch64__)

/* The kernel saves the registers in order, up to the program counter, at the top of a stack. */
static bool has_signal_frame(const struct tracee *tracee, uint64_t top)
{
    enum {
        PAGE_BYTES = 4096
    };
    unsigned char frame[4 * PAGE_BYTES];
    size_t size = sizeof frame;
    while (size && !tracee_read(tracee, top - size, frame, size))
        size -= size > PAGE_BYTES ? PAGE_BYTES / 4 : size;
    return memmem(frame, size, &tracee->registers, offsetof(struct user_regs_struct, pstate));
}

/* Returns the top of the stack that sigaltstack has set up, or 0. The question overwrites the
 * kernel's copy of the first argument with a 0, which a stop that follows at once would take for a
 * descriptor. So a second call, which fails, leaves NO_ARGUMENT there. */
static uint64_t find_signal_stack(struct tracee *tracee)
{
    stack_t stack = {0};
    struct system_call ask = {.number = SYS_sigaltstack, .arguments = {0, tracee_scratch(tracee)}};
    if (!tracee_may_make_any_call(tracee) || tracee_run(tracee, &ask) < 0)
        return 0;
    tracee_read(tracee, ask.arguments[1], &stack, sizeof stack);
    ask.arguments[0] = NO_ARGUMENT;
    tracee_run(tracee, &ask);
    return (uintptr_t)stack.ss_sp + stack.ss_size;
}

/* On arm64, a thread that returns from a signal handler looks just like one that returns from the
 * call which that signal broke off. The handler's frame is still in memory, and tells them apart.
 */
static bool returns_from_handler(struct tracee *tracee)
{
    return proc_signals_of(tracee->tid).caught &&
           (has_signal_frame(tracee, registers_stack_pointer(&tracee->registers)) ||
            has_signal_frame(tracee, find_signal_stack(tracee)));
}

#else

static bool returns_from_handler(UNUSED struct tracee *tracee)
{
    return false;
}

#endif

static void run_again(struct tracee *tracee, const struct system_call *call)
{
    long result = tracee_run(tracee, call);
    /* Only its first try reports a time-out as EINPROGRESS. */
    if (call->number == SYS_connect && result == -EALREADY)
        result = -EINPROGRESS;
    if (result != -EINTR)
        tracee_set_result(tracee, result);
}

static void restart(struct tracee *tracee, const struct system_call *call)
{
    if (call->number == SYS_close) /* the descriptor is gone, and its number may be in use again */
        return;
    /* fallocate undoes its work when it is interrupted, so no later sample may come between. */
    if (call->number == SYS_connect || call->number == SYS_fallocate)
        run_again(tracee, call);
    else if (tracee->state == TRACEE_HELD)
        registers_restart_call(tracee->tid, &tracee->registers, call);
}

/* io_getevents(context, at least, at most, events, time-out) */
static void finish_events(struct tracee *tracee, const struct system_call *call)
{
    struct system_call rest = *call;
    for (long done = call->result; (uint64_t)done < call->arguments[1];) {
        rest.arguments[1] = call->arguments[1] - done;
        rest.arguments[2] = call->arguments[2] - done;
        rest.arguments[3] = call->arguments[3] + done * sizeof(struct io_event);
        long more = tracee_run(tracee, &rest);
        if (more <= 0)
            break;
        tracee_set_result(tracee, done += more);
    }
}

/* recvmmsg(fd, messages, count, flags, time-out). When it is interrupted it leaves that error in
 * the socket for the next call, which is ours. */
static void finish_receiving(struct tracee *tracee, const struct system_call *call)
{
    if (call->arguments[3] & (MSG_WAITFORONE | MSG_DONTWAIT))
        return;
    struct system_call rest = *call;
    struct timespec left = {.tv_nsec = 1}; /* the kernel keeps it up to date */
    for (long done = call->result; (unsigned)done < (unsigned)call->arguments[2];) {
        if (call->arguments[4])
            tracee_read(tracee, call->arguments[4], &left, sizeof left);
        rest.arguments[1] = call->arguments[1] + done * sizeof(struct mmsghdr);
        rest.arguments[2] = (unsigned)call->arguments[2] - done;
        long more = left.tv_sec || left.tv_nsec ? tracee_run(tracee, &rest) : 0;
        if (more <= 0)
            break;
        tracee_set_result(tracee, done += more);
    }
}

/* sendmmsg(fd, messages, count, flags). On a stream, its last message may be cut short too. */
static void finish_sending(struct tracee *tracee, const struct system_call *call)
{
    enum {
        MESSAGES_MAX = 1024
    };
    unsigned count = (unsigned)call->arguments[2];
    count = count < MESSAGES_MAX ? count : MESSAGES_MAX;
    struct system_call rest = *call;
    for (long done = call->result; !(call->arguments[3] & MSG_DONTWAIT);) {
        rest.arguments[1] = call->arguments[1] + done * sizeof(struct mmsghdr);
        rest.arguments[2] = count - done;
        rest.arguments[3] |= MSG_NOSIGNAL;
        bool whole =
            ptrace_finish_message(tracee, call, rest.arguments[1] - sizeof(struct mmsghdr));
        long more = whole && done < count ? tracee_run(tracee, &rest) : 0;
        if (more <= 0)
            break;
        tracee_set_result(tracee, done += more);
    }
}

/* A ring's own time-out request ends the wait too, and leaves ETIME among the completions. */
static bool ring_wait_is_over(const struct tracee *tracee, const struct system_call *call)
{
    char *ring = file_read("/proc/%d/fdinfo/%d", tracee->tid, (int)call->arguments[0]);
    uint64_t head, tail;
    bool over = !ring || !file_field(ring, "CqHead:", &head) ||
                !file_field(ring, "CqTail:", &tail) ||
                (uint32_t)(tail - head) >= (uint32_t)call->arguments[2] || strstr(ring, "res:-62,");
    free(ring);
    return over;
}

/* io_uring_enter(fd, to submit, to wait for, flags, ...) returns how many it submitted, whatever
 * became of its wait. */
static void finish_ring_wait(struct tracee *tracee, const struct system_call *call)
{
    struct system_call wait = *call;
    wait.arguments[1] = 0;
    if (call->arguments[3] & IORING_ENTER_GETEVENTS && call->result == (uint32_t)call->arguments[1])
        for (long result = 0; result == 0 && !ring_wait_is_over(tracee, call);)
            result = tracee_run(tracee, &wait);
}

typedef void finisher(struct tracee *tracee, const struct system_call *call);

static finisher *finisher_of(const struct system_call *call)
{
    if (call->result == -EINTR)
        return restart;
    if (call->number == SYS_bpf && call->arguments[0] == BPF_PROG_LOAD && call->result == -EAGAIN)
        return run_again; /* the verifier's way to say EINTR */
    if (call->number == SYS_io_uring_enter && call->result >= 0)
        return finish_ring_wait;
    if (call->result <= 0)
        return NULL;
    switch (call->number) {
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return finish_events;
    case SYS_recvmmsg:
        return finish_receiving;
    case SYS_sendmmsg:
        return finish_sending;
    default:
        return ptrace_transfer_may_be_short(call) ? ptrace_finish_transfer : NULL;
    }
}

void ptrace_finish_call(struct tracee *tracee, const struct system_call *call)
{
    finisher *finish = finisher_of(call);
    if (finish && !returns_from_handler(tracee))
        finish(tracee, call);
}
