/* Looking for logs among descriptors. */
#include "recorder/marks/finder.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process/proc.h"

#define LINGER_NS (5 * NS_PER_S)

enum {
    MAX_LOGS = 256 /* each takes a descriptor, which other sources need too */
};

static void add_log(struct finder *finder, pid_t holder, const char *link_path, uint64_t now_ns)
{
    struct stat status;
    if (stat(link_path, &status) < 0)
        return;
    int64_t lead_ns;
    writer_clocks_meet(&finder->clocks, holder, &lead_ns);
    vector_each (log, &finder->logs) {
        if (log->inode == status.st_ino) {
            log->holder = log->holder ? holder : 0;
            log->active_ns = now_ns;
            return;
        }
    }
    if (finder->logs.count == MAX_LOGS) {
        notes_add(finder->notes, "Not seen: marks beyond the first %d logs.", MAX_LOGS);
        return;
    }
    struct error error;
    struct marks_reader *reader =
        marks_reader_open(link_path, finder->since_ns, lead_ns, clock_now_ns, &error);
    if (reader)
        vector_push(&finder->logs, (struct found_log){reader, status.st_ino, holder, now_ns});
    else if (error.code != ENOENT && error.code != EAGAIN)
        notes_add(finder->notes, "Not seen: the marks of a process (%s).", error.message);
}

void finder_add_own(struct finder *finder, int fd)
{
    char link_path[32];
    snprintf(link_path, sizeof link_path, "/proc/self/fd/%d", fd);
    add_log(finder, 0, link_path, finder->since_ns);
}

void finder_search(struct finder *finder, pid_t pid, uint64_t now_ns)
{
    struct proc_numbers fds = proc_list("/proc/%d/fd", pid);
    vector_each (fd, &fds.numbers) {
        char link_path[48];
        snprintf(link_path, sizeof link_path, "/proc/%d/fd/%d", pid, *fd);
        if (marks_log_is_at(link_path))
            add_log(finder, pid, link_path, now_ns);
    }
    vector_free(&fds.numbers);
}

void finder_prune(struct finder *finder, uint64_t now_ns)
{
    size_t kept = 0;
    vector_each (log, &finder->logs) {
        if (log->holder && now_ns > log->active_ns + LINGER_NS && kill(log->holder, 0) < 0 &&
            errno == ESRCH)
            marks_reader_close(log->reader);
        else
            finder->logs.items[kept++] = *log;
    }
    finder->logs.count = kept;
}

void finder_free(struct finder *finder)
{
    vector_each (log, &finder->logs)
        marks_reader_close(log->reader);
    vector_free(&finder->logs);
    writer_clocks_free(&finder->clocks);
}
