/* Making, opening and leaving a marks log. */
#include "recorder/marks/log.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static off_t log_bytes(void)
{
    return (off_t)cst_ring_offset(CST_RINGS);
}

int marks_log_create(uint64_t now_ns, struct error *error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)log_bytes())
        return error_set(error, EFBIG, "the limit on file size (ulimit -f) is too low for the log");
    int fd = memfd_create(CST_LOG_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return error_errno(error, "cannot create the log");

    /* The fields up to created_ns, in little-endian words. */
    uint64_t start[] = {CST_LOG_MAGIC, (uint64_t)getpid() << 32 | CST_LOG_VERSION, now_ns};
    if (ftruncate(fd, log_bytes()) < 0 || pwrite(fd, start, sizeof start, 0) < 0 ||
        fcntl(fd, F_ADD_SEALS, CST_LOG_SEALS) < 0) {
        error_errno(error, "cannot set up the log");
        close(fd);
        return -1;
    }
    /* There, even a command whose environment was cleared finds it. */
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, CST_FIRST_FD);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

bool marks_log_is_at(const char *link_path)
{
    char target[64] = "";
    return readlink(link_path, target, sizeof target - 1) > 0 &&
           strcmp(target, "/memfd:" CST_LOG_NAME " (deleted)") == 0;
}

/* The process may swap another file in at any moment, and opening a device can have effects. So
 * the file is first pinned without being opened, and looked at. */
static int open_memfd(const char *link_path, struct error *error)
{
    int pinned = open(link_path, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return error_errno(error, "cannot open the log");
    char own_link[32];
    snprintf(own_link, sizeof own_link, "/proc/self/fd/%d", pinned);
    struct statfs filesystem;
    struct stat status;
    int fd = -1;
    if (!marks_log_is_at(own_link) || fstat(pinned, &status) < 0 || !S_ISREG(status.st_mode) ||
        fstatfs(pinned, &filesystem) < 0 || filesystem.f_type != TMPFS_MAGIC)
        error_set(error, ENOENT, "the log is gone");
    else if ((fd = open(own_link, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
        error_errno(error, "cannot open the log");
    close(pinned);
    return fd;
}

static int check_format(int fd, struct error *error)
{
    /* Sealing is the last step of making a log. */
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return error_set(error, EAGAIN, "the log is not sealed");
    struct {
        uint64_t magic;
        uint32_t version;
    } start = {0};
    if (pread(fd, &start, sizeof start, 0) < 0 || start.magic != CST_LOG_MAGIC)
        return error_set(error, EPROTO, "the log is damaged");
    if (start.version > CST_LOG_VERSION)
        return error_set(error, EPROTO,
                         "it was built with a newer cst.h (log version %u; this cst reads %d)",
                         start.version, CST_LOG_VERSION);
    if (start.version != CST_LOG_VERSION || lseek(fd, 0, SEEK_END) != log_bytes())
        return error_set(error, EPROTO, "the log is damaged");
    return 0;
}

static struct cst_log *map_header(int fd, struct error *error)
{
    void *header = mmap(NULL, sizeof(struct cst_log), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header != MAP_FAILED)
        return header;
    error_errno(error, "cannot map the log");
    return NULL;
}

int marks_log_open(struct marks_log *log, const char *link_path, struct error *error)
{
    log->fd = open_memfd(link_path, error);
    if (log->fd < 0)
        return -1;
    if (check_format(log->fd, error) < 0 || !(log->header = map_header(log->fd, error))) {
        close(log->fd);
        return -1;
    }
    struct cst_author self = {
        .pid = (uint32_t)getpid(), .tid = (uint32_t)getpid(), .pid_namespace = pid_namespace_of(0)};
    log->own_key = cst_thread_key(&self);
    /* The lock holds while cst is stopped, and not once it is killed. Should the program hold a
     * write lock, ours fails, and writers go by marks_log_watch alone. */
    fcntl(log->fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    return 0;
}

void marks_log_watch(struct marks_log *log, uint64_t now_ns)
{
    __atomic_store_n(&log->header->watcher, log->own_key, __ATOMIC_RELAXED);
    __atomic_store_n(&log->header->attached, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&log->header->check_ns, now_ns + NS_PER_S, __ATOMIC_RELEASE);
}

/* fallocate would leave the zeroing to the writer. Before Linux 5.14 this call does nothing. */
void marks_log_supply(const struct marks_log *log, uint64_t offset, uint64_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, log->fd, (off_t)offset);
    if (pages == MAP_FAILED)
        return;
    madvise(pages, bytes, MADV_POPULATE_WRITE);
    munmap(pages, bytes);
}

void marks_log_close(struct marks_log *log)
{
    struct flock other_reader = {.l_type = F_WRLCK};
    if (fcntl(log->fd, F_OFD_GETLK, &other_reader) == 0 && other_reader.l_type == F_UNLCK) {
        /* A time long past: the next writer checks for readers. */
        __atomic_store_n(&log->header->watcher, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&log->header->check_ns, 1, __ATOMIC_RELEASE);
        fallocate(log->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, CST_HEADER_BYTES,
                  log_bytes() - (off_t)CST_HEADER_BYTES);
    }
    /* A forked child may still share the descriptor, and with it the lock. */
    fcntl(log->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    munmap(log->header, sizeof *log->header);
    close(log->fd);
}

uint32_t pid_namespace_of(pid_t pid)
{
    char path[40] = "/proc/self/ns/pid";
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    struct stat status;
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}
