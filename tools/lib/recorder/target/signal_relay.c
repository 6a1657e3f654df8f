#include "recorder/target/signal_relay.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process/helper.h"

struct relay_request {
    pid_t command;
    int number;
};

static bool arrives_here_too(int number)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    struct timespec patience = timespec_of(SIGNAL_SPREAD_MS * NS_PER_MS);
    return TEMP_FAILURE_RETRY(sigtimedwait(&wanted, NULL, &patience)) == number;
}

static _Noreturn void relay_until_closed(int fd)
{
    struct relay_request request;
    while (read(fd, &request, sizeof request) == sizeof request)
        if (!arrives_here_too(request.number) || getpgid(request.command) != getpgrp())
            kill(request.command, request.number);
    _exit(0);
}

void signal_relay_start(struct signal_relay *relay)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        helper_settle_in("signal-relay", &ends[1], 1);
        relay_until_closed(ends[1]);
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *relay = (struct signal_relay){pid, ends[0]};
}

void signal_relay_pass(const struct signal_relay *relay, pid_t command, int number)
{
    struct relay_request request = {command, number};
    if (!relay->pid || send(relay->fd, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        kill(command, number);
}

void signal_relay_end(struct signal_relay *relay)
{
    if (!relay->pid)
        return;
    shutdown(relay->fd, SHUT_RDWR); /* other forks of cst may hold this end too */
    close(relay->fd);
    /* It may have been stopped with the whole group, and cst continued alone. */
    if (waitpid(relay->pid, NULL, WNOHANG) == 0 && kill(relay->pid, SIGCONT) == 0)
        waitpid(relay->pid, NULL, 0);
    *relay = (struct signal_relay){0};
}
