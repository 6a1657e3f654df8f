/* The open connections, and how long each may still take.
 *
 * A timeout on silence is not enough, since a byte now and then would hold a thread for ever. So
 * each step of a request has a deadline as a whole. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/idmap.h"

enum client_step {
    CLIENT_IDLE, /* or sending headers */
    CLIENT_SENDING_BODY,
    CLIENT_SERVED, /* it waits for the server, so it has no deadline */
    CLIENT_READING,
};

struct client;

struct clients {
    pthread_mutex_t lock;
    struct idmap all;
    _Atomic uint64_t count;
    uint64_t count_max, step_ns;
    bool plain; /* no TLS, so a 408 can be written straight to the socket */
};

void clients_init(struct clients *clients, uint64_t count_max, uint64_t step_ns, bool plain);
/* Remove it before its socket is closed. */
struct client *clients_add(struct clients *clients, int socket);
void clients_remove(struct clients *clients, struct client *client);
/* Shuts down the sockets of those that are late. */
void clients_patrol(struct clients *clients);

/* Begins a step. False if the client was late and has been shut down. */
bool client_await(struct client *client, enum client_step step);
/* Whether it came when `count_max` were open already. */
bool client_is_surplus(const struct client *client);
/* A connection keeps its user, who is therefore checked only at the first request. */
void client_admit(struct client *client);
bool client_is_admitted(const struct client *client);
/* Discards what it still sends, for a moment. Closing a socket with unread bytes resets the
 * connection, and the client would never see why it was refused. */
void client_drain(struct client *client);
