/* Runs a tracer, and stops it for just as long as lab-flood's burst lasts.
 *
 * This is `kill -STOP` and `kill -CONT` with perfect timing. It stands in for a slow disk or a busy
 * machine. Only the command that it started gets a signal.
 */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "freeze.h"

enum {
    LONGEST_STOP_MS = 60000 /* should the flood die, the tracer must not stay stopped */
};

static pid_t start(char **command, int socket_fd)
{
    pid_t pid = fork();
    if (pid < 0)
        err(125, "fork");
    if (pid > 0)
        return pid;
    char number[16];
    snprintf(number, sizeof number, "%d", dup(socket_fd)); /* the copy survives exec */
    setenv(FREEZE_VARIABLE, number, 1);
    execvp(command[0], command);
    err(127, "cannot run %s", command[0]);
}

static void interrupt_the_wait(int signal_number)
{
    (void)signal_number;
}

static void stop_during_burst(pid_t tracer, int socket_fd)
{
    char byte;
    if (read(socket_fd, &byte, 1) != 1)
        return;
    siginfo_t stopped;
    kill(tracer, SIGSTOP);
    waitid(P_PID, tracer, &stopped, WSTOPPED | WEXITED | WNOWAIT);
    if (send(socket_fd, &byte, 1, MSG_NOSIGNAL) == 1)
        poll(&(struct pollfd){.fd = socket_fd, .events = POLLIN}, 1, LONGEST_STOP_MS);
    kill(tracer, SIGCONT);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-')
        errx(2, "usage: lab-freeze cst trace ... -- lab-flood ...");
    int sockets[2], status;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        err(125, "socketpair");
    /* Ctrl-C reaches the tracer too, which can act on it only if we live to wake it. */
    signal(SIGINT, interrupt_the_wait);
    pid_t tracer = start(argv + 1, sockets[1]);
    close(sockets[1]);
    stop_during_burst(tracer, sockets[0]);
    if (waitpid(tracer, &status, 0) < 0)
        err(125, "waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
