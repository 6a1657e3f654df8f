/* signalled: prints "ready PID", and then the number of each SIGINT, SIGTERM or SIGHUP that it
 * gets. It goes on, as a job that saves its work does, until the file "saved" exists, and exits
 * with 5. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGHUP);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready %d\n", getpid());
    while (access("saved", F_OK) < 0) {
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_nsec = 2000000});
        if (number > 0)
            printf("got %d\n", number);
    }
    return 5;
}
