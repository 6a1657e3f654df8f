/* Part of conformance.c: large reads and writes. A peer thread checks or supplies the bytes. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>

enum {
    LARGE = 192 * 1024,
    PIECE = 7001,
    SMALL_BUFFER = 16 * 1024
};

static unsigned char pattern[LARGE], received[LARGE];
static int near_fd, far_fd, spare[2], pattern_file;
static size_t size; /* of each transfer; the stream is that much of `pattern`, again and again */
static pthread_t peer;

static void prepare_transfers(void)
{
    for (size_t i = 0; i < LARGE; i++)
        pattern[i] = (unsigned char)random();
    pattern_file = memfd_create("pattern", 0);
    REQUIRE(write(pattern_file, pattern, LARGE) == LARGE);
    REQUIRE(pipe(spare) == 0);
}

static void set_option(int fd, int name, int value)
{
    REQUIRE(setsockopt(fd, SOL_SOCKET, name, &value, sizeof value) == 0);
}

static void set_timeout(int fd, int name, long timeout_us)
{
    struct timeval timeout = {timeout_us / 1000000, timeout_us % 1000000};
    REQUIRE(setsockopt(fd, SOL_SOCKET, name, &timeout, sizeof timeout) == 0);
}

static void open_pipe(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    far_fd = ends[0], near_fd = ends[1], size = LARGE;
}

static void open_unix(int type)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, type, 0, ends) == 0);
    far_fd = ends[0], near_fd = ends[1], size = LARGE;
    set_option(near_fd, SO_SNDBUF, SMALL_BUFFER);
}

static int listen_on_loopback(struct sockaddr_in *address)
{
    socklen_t length = sizeof *address;
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, (struct sockaddr *)address, length) == 0 && listen(listener, 0) == 0);
    getsockname(listener, (struct sockaddr *)address, &length);
    return listener;
}

static void open_tcp(void)
{
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);
    near_fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(near_fd, IPPROTO_TCP, TCP_MAXSEG, &(int){4000}, sizeof(int));
    set_option(near_fd, SO_SNDBUF, 2 * SMALL_BUFFER);
    REQUIRE(connect(near_fd, (struct sockaddr *)&address, sizeof address) == 0);
    far_fd = accept(listener, NULL, NULL), size = LARGE;
    setsockopt(near_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    close(listener);
}

static void open_terminal(size_t bytes)
{
    struct termios modes;
    far_fd = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(far_fd >= 0 && unlockpt(far_fd) == 0);
    near_fd = open(ptsname(far_fd), O_RDWR | O_NOCTTY), size = bytes;
    REQUIRE(tcgetattr(near_fd, &modes) == 0);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = (cc_t)bytes;
    modes.c_cc[VTIME] = random() % 2 ? 250 : 0;
    tcsetattr(near_fd, TCSANOW, &modes);
}

/* A terminal can report that its other side has closed just before the last bytes arrive. */
static ssize_t read_far(void *bytes, size_t count)
{
    ssize_t got = read(far_fd, bytes, count);
    return got < 0 && errno == EIO ? read(far_fd, bytes, count) : got;
}

/* Returns a pointer if the stream was right. */
static void *check_stream(void *unused)
{
    static unsigned char piece[PIECE];
    bool right = true;
    size_t at = 0;
    for (ssize_t got; (got = read_far(piece, size - at < PIECE ? size - at : PIECE)) > 0;) {
        right &= memcmp(piece, pattern + at, (size_t)got) == 0;
        at = (at + (size_t)got) % size;
    }
    return right && at == 0 ? piece : unused;
}

static bool end_checking(void)
{
    void *right;
    close(near_fd);
    pthread_join(peer, &right);
    close(far_fd);
    return right;
}

/* Sends one transfer, in pieces, for each byte that comes through `spare`, until that byte is 0. */
static void *supply_stream(void *unused)
{
    size_t most = size < PIECE ? size / 6 : PIECE;
    for (char more; read(spare[0], &more, 1) == 1 && more;)
        for (size_t at = 0; at < size; at += most) {
            if (write(far_fd, pattern + at, size - at < most ? size - at : most) < 0)
                break;
            sched_yield();
        }
    return unused;
}

static void order_transfer(void)
{
    memset(received, 0, size);
    REQUIRE(write(spare[1], "1", 1) == 1);
}

static bool end_supplying(void)
{
    close(near_fd);
    REQUIRE(write(spare[1], "", 1) == 1);
    pthread_join(peer, NULL);
    close(far_fd);
    return true;
}

#define BEGIN(name, opening, role) \
    static void name(void)         \
    {                              \
        opening;                   \
        peer = start_peer(role);   \
    }

BEGIN(to_pipe, open_pipe(), check_stream)
BEGIN(to_unix, open_unix(SOCK_STREAM), check_stream)
BEGIN(to_tcp, open_tcp(), check_stream)
BEGIN(to_tcp_timed, (open_tcp(), set_timeout(near_fd, SO_SNDTIMEO, 60000000)), check_stream)
BEGIN(to_terminal, open_terminal(SMALL_BUFFER), check_stream)
BEGIN(to_pipe_ignoring, (open_pipe(), start_pestering()), check_stream)
BEGIN(from_unix, open_unix(SOCK_STREAM), supply_stream)
BEGIN(from_tcp, open_tcp(), supply_stream)
BEGIN(from_unix_marked, (open_unix(SOCK_STREAM), set_option(near_fd, SO_RCVLOWAT, LARGE)),
      supply_stream)
BEGIN(from_datagrams, (open_unix(SOCK_DGRAM), size = 60), supply_stream)
BEGIN(from_terminal, open_terminal(60), supply_stream)

static bool end_ignoring(void)
{
    stop_pestering();
    return end_checking();
}

static enum trial sent(ssize_t result)
{
    return judge(result == (ssize_t)size);
}

static enum trial got(ssize_t result)
{
    return judge(result == (ssize_t)size && memcmp(received, pattern, size) == 0);
}

/* Four uneven buffers, one of them empty. */
static struct msghdr split(unsigned char *bytes, size_t count, struct iovec buffers[4])
{
    size_t first = 1 + (size_t)random() % (count / 2), second = 1 + (size_t)random() % (count / 4);
    buffers[0] = (struct iovec){bytes, first};
    buffers[1] = (struct iovec){NULL, 0};
    buffers[2] = (struct iovec){bytes + first, second};
    buffers[3] = (struct iovec){bytes + first + second, count - first - second};
    return (struct msghdr){.msg_iov = buffers, .msg_iovlen = 4};
}

static enum trial try_write(void)
{
    return sent(write(near_fd, pattern, size));
}

static enum trial try_writev(void)
{
    struct iovec buffers[4], copy[4];
    split(pattern, size, buffers);
    memcpy(copy, buffers, sizeof copy);
    return sent(writev(near_fd, buffers, 4)) ?: judge(memcmp(copy, buffers, sizeof copy) == 0);
}

static enum trial try_send(void)
{
    return sent(send(near_fd, pattern, size, 0));
}

static enum trial try_sendmsg(void)
{
    struct iovec buffers[4];
    struct msghdr message = split(pattern, size, buffers);
    return sent(sendmsg(near_fd, &message, 0));
}

static enum trial try_sendmmsg(void)
{
    struct iovec buffers[3][4];
    struct mmsghdr messages[3];
    for (size_t i = 0; i < 3; i++)
        messages[i] = (struct mmsghdr){split(pattern + i * size / 3, size / 3, buffers[i]), 0};
    return judge(sendmmsg(near_fd, messages, 3, 0) == 3)
               ?: sent(messages[0].msg_len + messages[1].msg_len + messages[2].msg_len);
}

static enum trial try_sendfile(void)
{
    off_t offset = 0;
    return sent(sendfile(near_fd, pattern_file, &offset, size)) ?: sent(offset);
}

static enum trial try_splice(void)
{
    REQUIRE(fcntl(spare[1], F_SETPIPE_SZ, 2 * LARGE) > 0 && write(spare[1], pattern, size) > 0);
    enum trial outcome = sent(splice(spare[0], NULL, near_fd, NULL, 2 * size, 0));
    if (outcome == WRONG)
        REQUIRE(read(spare[0], received, size) > 0);
    return outcome;
}

static enum trial try_copy_file_range(void)
{
    int copy = memfd_create("copy", 0);
    off_t offset = 0;
    size = LARGE;
    ssize_t result = copy_file_range(pattern_file, &offset, copy, NULL, size, 0);
    enum trial outcome = sent(result) ?: got(pread(copy, received, size, 0));
    close(copy);
    return outcome;
}

static enum trial try_recv_all(void)
{
    order_transfer();
    return got(recv(near_fd, received, size, MSG_WAITALL));
}

static enum trial try_recvmsg_all(void)
{
    char control[64];
    struct iovec buffers[4];
    struct msghdr message = split(received, size, buffers);
    message.msg_control = random() % 2 ? control : NULL;
    message.msg_controllen = message.msg_control ? sizeof control : 0;
    order_transfer();
    return got(recvmsg(near_fd, &message, MSG_WAITALL));
}

static enum trial try_read(void)
{
    order_transfer();
    return got(read(near_fd, received, size));
}

static enum trial try_recvmmsg(void)
{
    struct iovec buffers[6];
    struct mmsghdr messages[6];
    for (size_t i = 0; i < 6; i++) {
        buffers[i] = (struct iovec){received + i * size / 6, size / 6};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &buffers[i], .msg_iovlen = 1}};
    }
    order_transfer();
    return got(recvmmsg(near_fd, messages, 6, 0, NULL) * (ssize_t)size / 6);
}

/* Random bytes never hold a long run of one value, so a part that was not filled shows. */
static enum trial filled(ssize_t result)
{
    return judge(result == LARGE && !memmem(received, LARGE, "\1\1\1\1\1\1\1\1\1\1\1\1", 12));
}

static enum trial read_device(const char *path, bool in_parts)
{
    struct iovec buffers[4];
    int fd = open(path, O_RDONLY);
    memset(received, 1, LARGE);
    split(received, LARGE, buffers);
    ssize_t result = in_parts ? readv(fd, buffers, 4) : read(fd, received, LARGE);
    close(fd);
    return filled(result);
}

static enum trial try_urandom(void)
{
    return read_device("/dev/urandom", random() % 2);
}

static enum trial try_zero(void)
{
    return read_device("/dev/zero", random() % 2);
}

static enum trial try_getrandom(void)
{
    memset(received, 1, LARGE);
    return filled(syscall(SYS_getrandom, received, LARGE, 0));
}

static enum trial try_getdents(void)
{
    int fd = open("/sys/kernel", O_RDONLY | O_DIRECTORY);
    long first = syscall(SYS_getdents64, fd, received, LARGE);
    bool at_once = first > 0 && syscall(SYS_getdents64, fd, received, LARGE) == 0;
    close(fd);
    return fd < 0 ? ABSENT : judge(at_once);
}

/* The calls below are short of their own accord, and have to stay so. */

static bool close_both(void)
{
    close(near_fd);
    close(far_fd);
    return true;
}

static enum trial try_short_read(void)
{
    REQUIRE(write(near_fd, pattern, PIECE) == PIECE);
    return judge(read(far_fd, received, LARGE) == PIECE);
}

static void open_stream(void)
{
    open_unix(SOCK_STREAM);
}

static void open_datagrams(void)
{
    open_unix(SOCK_DGRAM);
}

static enum trial try_short_datagram(void)
{
    REQUIRE(write(near_fd, pattern, PIECE) == PIECE);
    return judge(recv(far_fd, received, LARGE, MSG_WAITALL) == PIECE);
}

/* It all fits, though poll would not call the socket writable, and nobody reads until then. */
static enum trial try_short_sendfile(void)
{
    off_t offset = LARGE - SMALL_BUFFER;
    return judge(sendfile(near_fd, pattern_file, &offset, LARGE) == SMALL_BUFFER &&
                 recv(far_fd, received, SMALL_BUFFER, MSG_WAITALL) == SMALL_BUFFER);
}

static enum trial try_write_without_blocking(void)
{
    fcntl(near_fd, F_SETFL, O_NONBLOCK);
    ssize_t result = write(near_fd, pattern, LARGE);
    return judge(result == fcntl(near_fd, F_GETPIPE_SZ) && read(far_fd, received, LARGE) == result);
}

static enum trial try_write_until_timeout(void)
{
    set_timeout(near_fd, SO_SNDTIMEO, 1000);
    ssize_t result = write(near_fd, pattern, LARGE);
    return judge(result > 0 && result < LARGE && read(far_fd, received, LARGE) == result);
}

/* A second try would bring SIGXFSZ, which ends the program. */
static enum trial try_write_to_the_limit(void)
{
    struct rlimit before;
    int fd = memfd_create("limited", 0);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGE / 2, before.rlim_max});
    ssize_t result = write(fd, pattern, LARGE);
    setrlimit(RLIMIT_FSIZE, &before);
    close(fd);
    return judge(result == LARGE / 2);
}

static void *reset_when_written(void *unused)
{
    poll(&(struct pollfd){.fd = far_fd, .events = POLLIN}, 1, -1);
    close(far_fd);
    return unused;
}

/* The error is for the next call, and that one brings no SIGPIPE. */
static enum trial try_write_until_reset(void)
{
    struct iovec buffers[8];
    for (size_t i = 0; i < LENGTH(buffers); i++)
        buffers[i] = (struct iovec){pattern, LARGE};
    open_tcp();
    peer = start_peer(reset_when_written);
    bool right = writev(near_fd, buffers, LENGTH(buffers)) > 0;
    right &= write(near_fd, pattern, 1) < 0 && errno == ECONNRESET;
    pthread_join(peer, NULL);
    close(near_fd);
    return judge(right);
}

static const struct kind transfers[] = {
    {"write to a pipe", try_write, to_pipe, end_checking},
    {"writev to a pipe", try_writev, to_pipe, end_checking},
    {"write to a pipe among ignored signals", try_write, to_pipe_ignoring, end_ignoring},
    {"write to a terminal", try_write, to_terminal, end_checking},
    {"write to a socket", try_write, to_unix, end_checking},
    {"send to TCP", try_send, to_tcp, end_checking},
    {"writev to TCP with a time-out", try_writev, to_tcp_timed, end_checking},
    {"sendmsg to a socket", try_sendmsg, to_unix, end_checking},
    {"sendmmsg to TCP", try_sendmmsg, to_tcp, end_checking},
    {"sendfile to TCP", try_sendfile, to_tcp, end_checking},
    {"splice to a socket", try_splice, to_unix, end_checking},
    {"copy_file_range", try_copy_file_range, NULL, NULL},
    {"recv all from TCP", try_recv_all, from_tcp, end_supplying},
    {"recvmsg all from a socket", try_recvmsg_all, from_unix, end_supplying},
    {"read to the low-water mark", try_read, from_unix_marked, end_supplying},
    {"recvmmsg", try_recvmmsg, from_datagrams, end_supplying},
    {"read from a raw terminal", try_read, from_terminal, end_supplying},
    {"read /dev/urandom", try_urandom, NULL, NULL},
    {"read /dev/zero", try_zero, NULL, NULL},
    {"getrandom", try_getrandom, NULL, NULL},
    {"getdents", try_getdents, NULL, NULL},
    {"short read of a pipe", try_short_read, open_pipe, close_both},
    {"short read of a socket", try_short_read, open_stream, close_both},
    {"short datagram", try_short_datagram, open_datagrams, close_both},
    {"short sendfile", try_short_sendfile, open_stream, close_both},
    {"short write without blocking", try_write_without_blocking, open_pipe, close_both},
    {"short write at a time-out", try_write_until_timeout, open_stream, close_both},
    {"short write at the file size limit", try_write_to_the_limit, NULL, NULL},
    {"short write at a reset", try_write_until_reset, NULL, NULL},
};
