/* A marks log that cst has open. While it is, the programs that write to it know they are watched.
 *
 * The file belongs to the program under study, which can put anything in it at any time. Only its
 * size can be trusted, since that is sealed.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "recorder/marks/layout.h"

struct marks_log {
    int fd;
    struct cst_log *header; /* shared with the writers */
    uint64_t own_key;       /* this reader, as a cst_thread_key */
};

/* A new log for a command to inherit. Returns its descriptor, which is close-on-exec. */
int marks_log_create(uint64_t now_ns, struct error *error);

/* Whether a link in /proc/PID/fd looks like a log. */
bool marks_log_is_at(const char *link_path);

/* Opens the log behind such a link. The code is EPROTO if it is damaged or of another version. */
int marks_log_open(struct marks_log *log, const char *link_path, struct error *error);
/* Turns the writers on, and spares them from checking for readers during the next second. */
void marks_log_watch(struct marks_log *log, uint64_t now_ns);
/* Has the kernel allocate and zero a part of the log, if it has not yet, and changes none of it. */
void marks_log_supply(const struct marks_log *log, uint64_t offset, uint64_t bytes);
/* The last reader to leave also gives the rings' memory back. */
void marks_log_close(struct marks_log *log);

/* The inode of a process's PID namespace, or 0. Pid 0 is this process. */
uint32_t pid_namespace_of(pid_t pid);
