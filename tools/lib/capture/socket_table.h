/* Which descriptors of which processes are sockets, as far as has been seen. All zeroes is empty.
 */
#pragma once

#include "base/idmap.h"

enum descriptor_kind {
    DESCRIPTOR_UNKNOWN,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_OTHER,
};

struct socket_table {
    struct idmap processes;
};

void socket_table_set(struct socket_table *table, int32_t pid, int32_t fd,
                      enum descriptor_kind kind);
/* Asks /proc about one whose making was not seen. It is unknown if it has been closed since. */
enum descriptor_kind socket_table_get(struct socket_table *table, int32_t pid, int32_t fd);
/* A child starts with its parent's descriptors. */
void socket_table_fork(struct socket_table *table, int32_t parent, int32_t child);
void socket_table_forget(struct socket_table *table, int32_t pid);
void socket_table_free(struct socket_table *table);
