/* Which user is at the other end of a TCP connection within this machine.
 *
 * Loopback keeps other machines out, but every user of this one can connect to any port, and can
 * listen on any that is free. TCP has no SO_PEERCRED. But both ends of such a connection are
 * sockets of this kernel, and sock_diag tells anyone who owns a socket. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* 127.0.0.0/8, also when it is mapped into IPv6, and ::1. */
bool address_is_loopback(const union socket_address *address);

/* Whether "HOST" or "HOST:PORT" spells such an address, or localhost. It looks no name up. */
bool host_is_loopback(const char *host_and_port);
/* From an address in digits. False if it is none. */
bool address_parse(union socket_address *address, const char *host, int port);

/* The owner of the client of an accepted socket. It fails whenever that is not certain, as for a
 * client that has closed its socket. */
int local_client_owner(int accepted, uid_t *owner, struct error *error);
/* The owner of the server that `client` has connected to, even if it has not yet accepted. */
int local_server_owner(const union socket_address *client, const union socket_address *server,
                       uid_t *owner, struct error *error);

/* "alice", or "uid 1001" for a user without a name. */
struct short_text user_name_text(uid_t user);
