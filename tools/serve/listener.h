/* The address that --listen names, and a socket on it. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "fleet/client/local_peer.h"

struct listener {
    char host[NI_MAXHOST]; /* as given, without brackets */
    union socket_address address;
    socklen_t address_size;
    bool is_loopback;
    int socket;
    char port[NI_MAXSERV]; /* once open, the one that the kernel chose for 0 */
};

/* "HOST:PORT", "[::1]:PORT", ":PORT" for every interface, or "PORT" for loopback. Opens nothing. */
int listener_resolve(struct listener *listener, const char *text, struct error *error);
int listener_open(struct listener *listener, struct error *error);
