/* Moves known bytes over a loopback connection, by one kind of call in each function, among file
 * traffic and peeks that must not count. Then makes argv[1] round trips as fast as it can. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static char buffer[8192];
static int client, server;

/* Also keeps the call from being its function's last act, which would drop the frame. */
static void expect(long done, long wanted)
{
    if (done != wanted) {
        perror("socket_traffic");
        exit(1);
    }
}

static void connect_to_self(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || client < 0)
        exit(1);
    expect(bind(listener, (struct sockaddr *)&address, size), 0);
    expect(listen(listener, 1), 0);
    expect(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    expect(connect(client, (struct sockaddr *)&address, size), 0);
    server = accept(listener, NULL, NULL);
    close(listener);
}

KEEP_APART static void by_write(void)
{
    expect(write(client, buffer, 1000), 1000);
}

KEEP_APART static void by_writev(void)
{
    struct iovec parts[] = {{buffer, 150}, {buffer, 50}};
    expect(writev(client, parts, 2), 200);
}

KEEP_APART static void by_sendfile(void)
{
    int file = open("/proc/self/exe", O_RDONLY);
    expect(sendfile(client, file, NULL, 30), 30);
    close(file);
}

KEEP_APART static void by_child(void)
{
    if (fork() == 0)
        _exit(write(dup(client), buffer, 4) != 4);
    wait(NULL);
    expect(recv(server, buffer, 1234, MSG_PEEK | MSG_WAITALL), 1234);
}

KEEP_APART static void by_read(void)
{
    expect(read(server, buffer, 1200), 1200);
}

KEEP_APART static void by_recvmsg(void)
{
    struct iovec part = {buffer, sizeof buffer};
    expect(recvmsg(server, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, 0), 34);
    expect(recv(server, buffer, 1, MSG_DONTWAIT), -1);
}

/* Its frame is larger than what is copied for every call. */
KEEP_APART static void round_trip(void)
{
    char message[4000] = "";
    expect(send(client, message, 10, 0), 10);
    expect(recv(server, message, 10, MSG_WAITALL), 10);
}

/* The file gets the number that a socket has just had. */
KEEP_APART static void to_a_file(void)
{
    close(client);
    close(server);
    for (int i = 0; i < 3; i++)
        expect(write(open("/dev/null", O_WRONLY), buffer, 5000), 5000);
}

int main(int argc, char **argv)
{
    connect_to_self();
    by_write();
    by_writev();
    by_sendfile();
    by_child();
    by_read();
    by_recvmsg();
    for (long trips = argc > 1 ? strtol(argv[1], NULL, 10) : 0; trips > 0; trips--)
        round_trip();
    to_a_file();
    return 0;
}
