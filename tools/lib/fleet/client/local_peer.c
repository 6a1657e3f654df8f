#include "fleet/client/local_peer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/memory.h"
#include "base/process/proc.h"

enum {
    LOOPBACK_INTERFACE = 1, /* in every network namespace */
    DEFAULT_OVERFLOW_UID = 65534,
};

bool address_is_loopback(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

bool address_parse(union socket_address *address, const char *host, int port)
{
    if (strchr(host, ':')) {
        address->v6 = (struct sockaddr_in6){AF_INET6, .sin6_port = htons((uint16_t)port)};
        return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){AF_INET, .sin_port = htons((uint16_t)port)};
    return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

bool host_is_loopback(const char *host_and_port)
{
    bool bracketed = *host_and_port == '[';
    const char *start = host_and_port + bracketed;
    char *name = xstrndup(start, strcspn(start, bracketed ? "]" : ":/?#"));
    union socket_address address;
    bool loopback = strcasecmp(name, "localhost") == 0 || has_extension(name, ".localhost") ||
                    (address_parse(&address, name, 0) && address_is_loopback(&address));
    free(name);
    return loopback;
}

static void name_end(const union socket_address *address, __be32 host[4], __be16 *port)
{
    if (address->any.sa_family == AF_INET) {
        host[0] = address->v4.sin_addr.s_addr;
        *port = address->v4.sin_port;
    } else {
        memcpy(host, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
        *port = address->v6.sin6_port;
    }
}

/* The socket that a packet from `remote` to `local` would reach: their connection if there is one,
 * and otherwise a listener. The kernel itself treats addresses that are mapped into IPv6 as IPv4.
 */
static int find_socket(const union socket_address *local, const union socket_address *remote,
                       struct inet_diag_msg *found, struct error *error)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {local->any.sa_family, IPPROTO_TCP,
         .id = {.idiag_if = LOOPBACK_INTERFACE,
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    name_end(local, request.body.id.idiag_src, &request.body.id.idiag_sport);
    name_end(remote, request.body.id.idiag_dst, &request.body.id.idiag_dport);
    /* The attributes that follow these are cut off. */
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg socket;
            struct nlmsgerr failure;
        };
    } reply = {0};

    /* The kernel answers during the send, so there is nothing to wait for. */
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool answered = fd >= 0 && send(fd, &request, sizeof request, 0) >= 0 &&
                    recv(fd, &reply, sizeof reply, MSG_DONTWAIT) >= 0;
    int cause = answered ? -reply.failure.error : errno;
    if (fd >= 0)
        close(fd);
    *found = reply.socket;
    if (answered && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY)
        return 0;
    return error_set(error, cause, "the kernel does not show its socket (sock_diag: %s)",
                     strerror(cause));
}

/* A user namespace shows all the users that it does not map under one number. */
static bool stands_for_many(uid_t user)
{
    if (!user || !proc_in_user_namespace())
        return false;
    char *overflow = file_read("/proc/sys/kernel/overflowuid");
    bool many = user == (overflow ? strtoul(overflow, NULL, 10) : DEFAULT_OVERFLOW_UID);
    free(overflow);
    return many;
}

/* A socket that no process holds has no inode. Its uid may then read 0, which is not root. */
static int owner_of(const struct inet_diag_msg *socket, uid_t *owner, struct error *error)
{
    if (!socket->idiag_inode)
        return error_set(error, ENOTCONN, "it has closed its socket");
    if (stands_for_many(socket->idiag_uid))
        return error_set(error, EOVERFLOW, "its user is outside this user namespace");
    *owner = socket->idiag_uid;
    return 0;
}

int local_client_owner(int accepted, uid_t *owner, struct error *error)
{
    union socket_address server = {0}, client = {0};
    struct inet_diag_msg found;
    if (getsockname(accepted, &server.any, &(socklen_t){sizeof server}) < 0 ||
        getpeername(accepted, &client.any, &(socklen_t){sizeof client}) < 0)
        return error_errno(error, "it has no address");
    if (find_socket(&client, &server, &found, error) < 0)
        return -1;
    /* After a reset, the client's port may be another user's. A reset also ends getpeername. */
    if (found.idiag_state == TCP_LISTEN ||
        getpeername(accepted, &client.any, &(socklen_t){sizeof client}) < 0)
        return error_set(error, ENOTCONN, "it has closed its socket");
    return owner_of(&found, owner, error);
}

/* A connection that waits to be accepted has no owner yet, but it ends with its listener. So if it
 * still waits after the listener was looked up, that listener is the one that will get it. */
int local_server_owner(const union socket_address *client, const union socket_address *server,
                       uid_t *owner, struct error *error)
{
    union socket_address no_client = {.v6.sin6_family = client->any.sa_family};
    if (client->any.sa_family == AF_INET6)
        no_client.v6.sin6_addr = client->v6.sin6_addr;
    struct inet_diag_msg listener, connection;
    bool listens = find_socket(server, &no_client, &listener, error) == 0;
    if (find_socket(server, client, &connection, error) < 0) {
        /* If the kernel shows one end alone, the other is behind an address translation, such as a
         * container's published port. Only root sets those up. */
        *owner = 0;
        return error->code == ENOENT ? find_socket(client, server, &connection, error) : -1;
    }
    bool waits = !connection.idiag_inode && (connection.idiag_state == TCP_ESTABLISHED ||
                                             connection.idiag_state == TCP_SYN_RECV);
    return owner_of(waits && listens ? &listener : &connection, owner, error);
}

struct short_text user_name_text(uid_t user)
{
    struct short_text name;
    struct passwd entry, *found;
    char strings[4096];
    if (getpwuid_r(user, &entry, strings, sizeof strings, &found) == 0 && found)
        snprintf(name.text, sizeof name.text, "%s", found->pw_name);
    else
        snprintf(name.text, sizeof name.text, "uid %u", user);
    return name;
}
