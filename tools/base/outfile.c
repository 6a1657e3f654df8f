#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/trust.h"

enum {
    BUFFER_SIZE = 64 * 1024
};

static VECTOR(struct stat) inputs;

void outfile_spare(const char *input)
{
    struct stat status;
    if (input && (strcmp(input, "-") ? stat(input, &status) : fstat(STDIN_FILENO, &status)) == 0 &&
        S_ISREG(status.st_mode))
        vector_push(&inputs, status);
}

static int refuse_input(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    vector_each (input, &inputs)
        if (input->st_dev == status.st_dev && input->st_ino == status.st_ino)
            return error_usage(error, "'%s' is an input, and writing to it would replace it", path);
    return 0;
}

/* stdio remembers that a write failed but not why, so the stream writes through this. */
static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    struct outfile *file = cookie;
    for (size_t done = 0; done < size && !file->write_errno;) {
        ssize_t written = write(file->fd, bytes + done, size - done);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            file->write_errno = errno;
    }
    return (ssize_t)size;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* A write past `ulimit -f` is to fail as on a full disk, and not end cst. Unlike SIG_IGN, a handler
 * is not passed on to a command. */
static void survive_size_limit(void)
{
    struct sigaction old;
    if (sigaction(SIGXFSZ, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        signal(SIGXFSZ, do_nothing);
}

static void attach_stream(struct outfile *file)
{
    survive_size_limit();
    file->stream = fopencookie(file, "w", (cookie_io_functions_t){.write = write_all});
    setvbuf(file->stream, NULL, _IOFBF, BUFFER_SIZE);
}

void outfile_open_fd(struct outfile *file, int fd, const char *name)
{
    *file = (struct outfile){.name = name, .fd = fcntl(fd, F_DUPFD_CLOEXEC, 3)};
    attach_stream(file);
}

static int cannot_write(const struct outfile *file, struct error *error)
{
    return error_errno(error, "cannot write %s", file->name);
}

static char *hidden_name(const char *path)
{
    int folder_length = (int)(path_basename(path) - path);
    return xasprintf("%.*s.cst-%d-%.100s", folder_length, path, getpid(), path_basename(path));
}

static void remove_temporary(const struct outfile *file)
{
    unlinkat(file->folder, path_basename(file->temporary), 0);
}

static int create_temporary(struct outfile *file, struct error *error)
{
    mode_t mode = file->mode == OUTFILE_PRIVATE ? 0600 : 0666;
    if (file->mode == OUTFILE_WHOLE) {
        bool can_name = access("/proc/self/fd", F_OK) == 0; /* see give_name */
        int fd = can_name ? openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
        if (fd >= 0)
            return fd;
        /* Network and shared folders have no nameless files. */
        file->temporary = hidden_name(file->path);
    } else {
        file->temporary = xasprintf("%s.partial", file->path);
    }
    if (refuse_input(file->temporary, error) < 0)
        return -1;
    /* O_EXCL never follows a link that someone else has put under this name. */
    remove_temporary(file);
    int fd = openat(file->folder, path_basename(file->temporary),
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return error_set(error, EEXIST, "cannot write %s: %s is in the way, and cannot be removed",
                         file->name, file->temporary);
    return fd < 0 ? cannot_write(file, error) : fd;
}

/* The descriptor that a name such as /dev/stdout stands for, or -1. Reopening it would truncate or
 * replace a file that the shell has redirected there. */
static int named_descriptor(const char *name)
{
    if (strcmp(name, "-") == 0 || strcmp(name, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(name, "/dev/stderr") == 0)
        return STDERR_FILENO;
    const char *folder = has_prefix(name, "/dev/") ? "/dev/fd/" : "/proc/self/fd/";
    if (!has_prefix(name, folder))
        return -1;
    const char *digits = name + strlen(folder);
    char *end;
    long fd = strtol(digits, &end, 10);
    return end != digits && !*end && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
}

bool outfile_is_stdout(const char *name)
{
    return named_descriptor(name) == STDOUT_FILENO;
}

/* With stderr closed, a new file would get its number, and with it every message. */
static int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    close(fd);
    return moved;
}

static int copy_descriptor(const struct outfile *file, int fd, struct error *error)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) == O_RDONLY)
        return error_set(error, EBADF, "cannot write %s: it is open only for reading", file->name);
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    return copy < 0 ? cannot_write(file, error) : copy;
}

/* A device or a pipe. */
static int open_directly(struct outfile *file, struct error *error)
{
    int flags = O_WRONLY | O_CLOEXEC | (trust_is_kernels(file->folder) ? 0 : O_NOFOLLOW);
    int fd = openat(file->folder, path_basename(file->path), flags);
    if (fd < 0)
        return cannot_write(file, error);
    close(file->folder);
    free(file->path);
    file->path = NULL;
    return fd;
}

static int open_over(struct outfile *file, const struct stat *old, struct error *error)
{
    struct stat folder;
    if (fstat(file->folder, &folder) < 0)
        return cannot_write(file, error);
    if (S_ISFIFO(old->st_mode) && trust_is_planted(&folder, old))
        return error_set(error, EPERM, "cannot write %s: it is another user's pipe", file->name);
    if (!S_ISREG(old->st_mode))
        return open_directly(file, error);
    if (refuse_input(file->name, error) < 0)
        return -1;
    if (faccessat(file->folder, path_basename(file->path), W_OK, 0) < 0)
        return cannot_write(file, error);
    /* In a folder such as /tmp, the rename would fail, and only after the run. */
    uid_t me = geteuid();
    if (folder.st_mode & S_ISVTX && me && old->st_uid != me && folder.st_uid != me)
        return error_set(error, EPERM, "cannot write %s: it is another user's file", file->name);
    int fd = create_temporary(file, error);
    if (fd >= 0 && file->mode != OUTFILE_PRIVATE && !trust_is_planted(&folder, old))
        fchmod(fd, old->st_mode & 0777);
    return fd;
}

static int open_descriptor(struct outfile *file, struct error *error)
{
    if (named_descriptor(file->name) >= 0)
        return copy_descriptor(file, named_descriptor(file->name), error);
    struct place place;
    char *subject = xasprintf("cannot write %s", file->name);
    int found = trust_find(&place, file->name, subject, error);
    free(subject);
    if (found < 0)
        return -1;
    file->folder = above_standard_streams(place.folder);
    file->path = place.path;
    struct stat old;
    const char *name = path_basename(file->path);
    if (fstatat(file->folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0)
        return open_over(file, &old, error);
    if (*name)
        return create_temporary(file, error);
    errno = *file->name ? EISDIR : ENOENT;
    return cannot_write(file, error);
}

static void release(struct outfile *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->fd >= 0)
        close(file->fd);
    if (file->path)
        close(file->folder);
    free(file->path);
    free(file->temporary);
    *file = (struct outfile){.name = file->name, .fd = -1};
}

int outfile_open(struct outfile *file, const char *name, enum outfile_mode mode,
                 struct error *error)
{
    *file = (struct outfile){.name = name, .mode = mode, .fd = -1};
    file->fd = above_standard_streams(open_descriptor(file, error));
    if (file->fd < 0) {
        release(file);
        return -1;
    }
    attach_stream(file);
    return 0;
}

int outfile_flush(struct outfile *file, struct error *error)
{
    fflush(file->stream);
    errno = file->write_errno;
    return errno ? cannot_write(file, error) : 0;
}

static int give_name(struct outfile *file)
{
    if (!file->temporary) {
        /* A link cannot replace a file, but a rename can. */
        char nameless[64];
        snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", file->fd);
        file->temporary = hidden_name(file->path);
        if (linkat(AT_FDCWD, nameless, file->folder, path_basename(file->temporary),
                   AT_SYMLINK_FOLLOW) < 0)
            return -1;
    }
    return renameat(file->folder, path_basename(file->temporary), file->folder,
                    path_basename(file->path));
}

int outfile_commit(struct outfile *file, struct error *error)
{
    int result = outfile_flush(file, error);
    if (result == 0 && file->path && give_name(file) < 0)
        result = cannot_write(file, error);
    if (result < 0)
        outfile_discard(file);
    else
        release(file);
    return result;
}

void outfile_discard(struct outfile *file)
{
    if (!file->stream)
        return;
    fflush(file->stream);
    if (file->temporary && (file->mode == OUTFILE_WHOLE || lseek(file->fd, 0, SEEK_END) == 0))
        remove_temporary(file);
    release(file);
}

void outfile_hold_sigpipe(bool hold)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGPIPE);
    sigprocmask(hold ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL);
}
