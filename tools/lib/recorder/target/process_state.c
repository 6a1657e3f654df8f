#include "recorder/target/process_state.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/memory.h"

/* A write that fails must return an error, and a child that ends must stay to be waited for. */
static struct {
    int number;
    void (*wanted)(int);
    void (*original)(int);
} dispositions[] = {{SIGPIPE, SIG_IGN, NULL}, {SIGXFSZ, SIG_IGN, NULL}, {SIGCHLD, SIG_DFL, NULL}};

static int signal_fd = -1;
static sigset_t original_mask;
static struct rlimit original_file_limit;

int process_state_take(void)
{
    if (signal_fd >= 0)
        return signal_fd;
    for (size_t i = 0; i < ARRAY_LENGTH(dispositions); i++)
        dispositions[i].original = signal(dispositions[i].number, dispositions[i].wanted);

    /* Records come and go in bursts. Handing their memory back each time means faulting it in.
     * A block above the second limit is a mapping of its own, and a JVM's stack must not be. */
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    mallopt(M_MMAP_THRESHOLD, 1 << 20);

    getrlimit(RLIMIT_NOFILE, &original_file_limit);
    rlim_t most = original_file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});

    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGINT);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGCHLD);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&taken, SIGHUP);
    sigprocmask(SIG_BLOCK, &taken, &original_mask);
    signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return signal_fd;
}

void process_state_restore(void)
{
    if (signal_fd < 0)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(dispositions); i++)
        signal(dispositions[i].number, dispositions[i].original);
    setrlimit(RLIMIT_NOFILE, &original_file_limit);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

int process_state_next_signal(void)
{
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) == sizeof info)
        if (info.ssi_signo != SIGCHLD) /* that has woken the loop, which is all that it is for */
            return (int)info.ssi_signo;
    return 0;
}
