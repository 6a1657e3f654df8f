/* The calls that move bytes through sockets. The bytes are those that a call says it moved. */
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "preload/sampling.h"

/* What _FORTIFY_SOURCE turns read, recv and recvfrom into. */
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                       __SOCKADDR_ARG address, socklen_t *address_size);

#define TRANSFER(ring, bytes, fd, call) \
    ssize_t result = (call);            \
    if (result > 0)                     \
        COUNT(ring, bytes, fd);         \
    return result

/* Bytes that were only looked at will be received again, and errors were never sent by a peer. */
static size_t taken(size_t bytes, int flags)
{
    return flags & (MSG_PEEK | MSG_ERRQUEUE) ? 0 : bytes;
}

static size_t bytes_of(const struct mmsghdr *messages, ssize_t count)
{
    size_t bytes = 0;
    for (ssize_t i = 0; i < count; i++)
        bytes += messages[i].msg_len;
    return bytes;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

EXPORTED ssize_t read(int fd, void *buffer, size_t size)
{
    TRANSFER(RING_RECEIVED, result, fd, NEXT(read)(fd, buffer, size));
}

EXPORTED ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
    TRANSFER(RING_RECEIVED, result, fd, NEXT(__read_chk)(fd, buffer, size, room));
}

EXPORTED ssize_t readv(int fd, const struct iovec *parts, int count)
{
    TRANSFER(RING_RECEIVED, result, fd, NEXT(readv)(fd, parts, count));
}

EXPORTED ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    TRANSFER(RING_RECEIVED, taken(result, flags), ANY_FILE, NEXT(recv)(fd, buffer, size, flags));
}

EXPORTED ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags)
{
    TRANSFER(RING_RECEIVED, taken(result, flags), ANY_FILE,
             NEXT(__recv_chk)(fd, buffer, size, room, flags));
}

EXPORTED ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG address,
                          socklen_t *address_size)
{
    TRANSFER(RING_RECEIVED, taken(result, flags), ANY_FILE,
             NEXT(recvfrom)(fd, buffer, size, flags, address, address_size));
}

EXPORTED ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                                __SOCKADDR_ARG address, socklen_t *address_size)
{
    TRANSFER(RING_RECEIVED, taken(result, flags), ANY_FILE,
             NEXT(__recvfrom_chk)(fd, buffer, size, room, flags, address, address_size));
}

EXPORTED ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    TRANSFER(RING_RECEIVED, taken(result, flags), ANY_FILE, NEXT(recvmsg)(fd, message, flags));
}

EXPORTED int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                      struct timespec *timeout)
{
    TRANSFER(RING_RECEIVED, taken(bytes_of(messages, result), flags), ANY_FILE,
             NEXT(recvmmsg)(fd, messages, count, flags, timeout));
}

EXPORTED ssize_t write(int fd, const void *buffer, size_t size)
{
    TRANSFER(RING_SENT, result, fd, NEXT(write)(fd, buffer, size));
}

EXPORTED ssize_t writev(int fd, const struct iovec *parts, int count)
{
    TRANSFER(RING_SENT, result, fd, NEXT(writev)(fd, parts, count));
}

EXPORTED ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
    TRANSFER(RING_SENT, result, ANY_FILE, NEXT(send)(fd, buffer, size, flags));
}

EXPORTED ssize_t sendto(int fd, const void *buffer, size_t size, int flags,
                        __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    TRANSFER(RING_SENT, result, ANY_FILE,
             NEXT(sendto)(fd, buffer, size, flags, address, address_size));
}

EXPORTED ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    TRANSFER(RING_SENT, result, ANY_FILE, NEXT(sendmsg)(fd, message, flags));
}

EXPORTED int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    TRANSFER(RING_SENT, bytes_of(messages, result), ANY_FILE,
             NEXT(sendmmsg)(fd, messages, count, flags));
}

EXPORTED ssize_t sendfile(int to, int from, off_t *offset, size_t size)
{
    TRANSFER(RING_SENT, result, to, NEXT(sendfile)(to, from, offset, size));
}

EXPORTED ssize_t sendfile64(int to, int from, off64_t *offset, size_t size)
{
    TRANSFER(RING_SENT, result, to, NEXT(sendfile64)(to, from, offset, size));
}

EXPORTED ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t size,
                        unsigned flags)
{
    ssize_t result = NEXT(splice)(from, from_offset, to, to_offset, size, flags);
    if (result > 0)
        COUNT(RING_RECEIVED, result, from);
    if (result > 0)
        COUNT(RING_SENT, result, to);
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
