#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "models/offcpu/kinds.h"

static enum wait_kind kind_of(struct thread_call call)
{
    return wait_kind_of(&call, &(struct call_list){0}, NULL);
}

Test(wait_kind, follows_from_the_call_even_without_names)
{
    cr_assert_eq(kind_of((struct thread_call){.number = SYS_futex, .arguments = {0, 128, 2}}),
                 WAIT_LOCK);
    cr_assert_eq(kind_of((struct thread_call){.number = SYS_futex, .arguments = {0, 393, 0}}),
                 WAIT_CONDITION);
    cr_assert_eq(kind_of((struct thread_call){.number = SYS_futex, .arguments = {0, 265, 4107}}),
                 WAIT_CHILD);
    cr_assert_eq(kind_of((struct thread_call){.number = SYS_read, .on_storage = true}), WAIT_DISK);
    cr_assert_eq(kind_of((struct thread_call){.number = SYS_read}), WAIT_INPUT);
    cr_assert_eq(kind_of((struct thread_call){.number = SYS_ppoll}), WAIT_TIMER);
    cr_assert_eq(kind_of((struct thread_call){.number = CALL_NONE, .state = 'D'}), WAIT_DISK);
}

Test(wait_kind, follows_from_the_whole_name_of_the_kernel_function)
{
    static const struct {
        enum wait_kind kind;
        const char *names[10];
    } cases[] = {
        {WAIT_FUTEX,
         {"futex_wait_queue_me", "futex_wait_queue", "__futex_wait", "futex_do_wait",
          "futex_wait_multiple", "futex_wait_requeue_pi.constprop.0", "__do_semtimedop"}},
        {WAIT_LOCK, {"futex_lock_pi", "locks_lock_inode_wait", "fcntl_setlk"}},
        {WAIT_TIMER, {"hrtimer_nanosleep", "do_nanosleep", "timerfd_read_iter"}},
        {WAIT_EVENTS,
         {"ep_poll", "do_epoll_wait", "poll_schedule_timeout.constprop.0", "do_sys_poll",
          "do_select", "inet_csk_accept", "__x64_sys_epoll_pwait", "eventfd_read"}},
        {WAIT_INPUT,
         {"pipe_read", "anon_pipe_read", "unix_stream_data_wait", "__skb_wait_for_more_packets"}},
        {WAIT_OUTPUT, {"pipe_write", "anon_pipe_write", "sock_alloc_send_pskb"}},
        {WAIT_CHILD, {"do_wait", "do_wait.llvm.4107", "kernel_wait4"}},
        {WAIT_SIGNAL,
         {"sigsuspend.isra.0", "do_sigtimedwait.isra.0", "__arm64_sys_rt_sigsuspend",
          "__do_sys_pause"}},
        {WAIT_UNKNOWN,
         {"0", "", "wait_woken", "pipe_wait", "do_wait_intr_irq", "rwsem_down_read_slowpath",
          "fuse_simple_read", "blk_mq_poll_hybrid"}},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        for (const char *const *name = cases[i].names; *name; name++) {
            struct thread_call call = {.number = CALL_UNKNOWN, .state = 'S'};
            snprintf(call.kernel_function, sizeof call.kernel_function, "%s", *name);
            cr_assert_eq(kind_of(call), cases[i].kind, "%s", *name);
        }
    }
}
