/* Has a seccomp filter kill it for process_vm_readv, and then allocates a megabyte under a deep
 * stack in each of: the main thread, another thread, and a coroutine. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "burn.h"

KEEP_APART void *allocate(void *unused)
{
    void *volatile blocks[2048];
    blocks[0] = malloc(1 << 20);
    free(blocks[0]);
    return unused;
}

KEEP_APART void *outer(void *unused)
{
    void *volatile result = allocate(unused);
    return result;
}

static void coroutine(void)
{
    allocate(NULL);
}

int main(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = sizeof steps / sizeof steps[0], .filter = steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) < 0)
        return 125;
    outer(NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, outer, NULL) || pthread_join(thread, NULL))
        return 1;
    static char stack[1 << 17];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    return swapcontext(&here, &there);
}
