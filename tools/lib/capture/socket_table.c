#include "capture/socket_table.h"

#include <stdio.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/memory.h"

enum {
    MOST_DESCRIPTORS = 1 << 24 /* a call may name any number */
};

struct process {
    VECTOR(uint8_t) kinds; /* by descriptor */
};

static struct process *process_of(struct socket_table *table, int32_t pid)
{
    return idmap_ensure(&table->processes, (uint64_t)pid, sizeof(struct process));
}

static void process_free(void *value)
{
    struct process *process = value;
    if (process)
        vector_free(&process->kinds);
    free(process);
}

void socket_table_set(struct socket_table *table, int32_t pid, int32_t fd,
                      enum descriptor_kind kind)
{
    struct process *process = process_of(table, pid);
    if (fd >= 0 && fd < MOST_DESCRIPTORS)
        *vector_at(&process->kinds, (size_t)fd) = (uint8_t)kind;
}

/* Reads the link and does not follow it, which could hang on a dead file server. */
static enum descriptor_kind look_up(int32_t pid, int32_t fd)
{
    char path[64], target[16] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    if (readlink(path, target, sizeof target - 1) < 0)
        return DESCRIPTOR_UNKNOWN;
    return has_prefix(target, "socket:") ? DESCRIPTOR_SOCKET : DESCRIPTOR_OTHER;
}

enum descriptor_kind socket_table_get(struct socket_table *table, int32_t pid, int32_t fd)
{
    const struct process *process = process_of(table, pid);
    if (fd >= 0 && (size_t)fd < process->kinds.count && process->kinds.items[fd])
        return process->kinds.items[fd];
    enum descriptor_kind kind = look_up(pid, fd);
    socket_table_set(table, pid, fd, kind);
    return kind;
}

void socket_table_fork(struct socket_table *table, int32_t parent, int32_t child)
{
    socket_table_forget(table, child);
    const struct process *from = process_of(table, parent);
    struct process *to = process_of(table, child);
    vector_each (kind, &from->kinds)
        vector_push(&to->kinds, *kind);
}

void socket_table_forget(struct socket_table *table, int32_t pid)
{
    process_free(idmap_remove(&table->processes, (uint64_t)pid));
}

void socket_table_free(struct socket_table *table)
{
    idmap_free(&table->processes, process_free);
}
