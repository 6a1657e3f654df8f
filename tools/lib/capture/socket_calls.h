/* Finds the bytes that go through sockets from system calls alone, for kernels before 6.3.
 *
 * A call's entry has the descriptor and its return has the bytes. read and write serve files too,
 * so the calls that make and close descriptors are followed as well. */
#pragma once

#include "core/events/event.h"
#include "recorder/recorder.h"

enum transfer {
    TRANSFER_NONE,
    TRANSFER_SENT,
    TRANSFER_RECEIVED,
};

struct socket_calls;

/* Adds a source and a sink for the bookkeeping. Fails if system calls cannot be traced. */
struct socket_calls *socket_calls_new(struct recorder *recorder, struct error *error);
void socket_calls_free(struct socket_calls *calls);
const struct source *socket_calls_source(const struct socket_calls *calls);

/* For the caller to trace: the returns of the calls that moved bytes. */
const struct event *socket_calls_event(const struct socket_calls *calls);
/* What one of those did, as it is delivered. */
enum transfer socket_calls_transfer(struct socket_calls *calls, const struct record *record,
                                    uint64_t *bytes);
void socket_calls_add_notes(const struct socket_calls *calls, struct notes *notes);
