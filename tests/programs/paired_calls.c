/* Calls whose pairing is hard: recursion, longjmp, fork, and an exec from a second thread. */
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf escape;
static volatile long sink;

__attribute__((noinline)) long descend(long levels, long jump)
{
    if (levels == 0 && jump)
        longjmp(escape, 1);
    long below = levels ? descend(levels - 1, jump) : 0;
    sink = below;
    return below + 10;
}

__attribute__((noinline)) void nap(void)
{
    usleep(30000);
    sink++;
}

static void *replace_process(void *unused)
{
    execl("/bin/true", "true", (char *)NULL);
    return unused;
}

int main(void)
{
    if (!setjmp(escape))
        descend(1, 1);
    descend(3, 0);
    nap();
    sink = chdir("/no/such/directory");
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, replace_process, NULL);
    pthread_join(thread, NULL);
    return 1;
}
