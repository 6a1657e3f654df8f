#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum {
    BUFFER_SIZE = 64 * 1024,
    LINKS_MAX = 40 /* as in the kernel */
};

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

static void attach_stream(struct outfile *file)
{
    file->stream = fopencookie(file, "w", (cookie_io_functions_t){.write = write_all});
    setvbuf(file->stream, NULL, _IOFBF, BUFFER_SIZE);
}

void outfile_open_fd(struct outfile *file, int fd, const char *name)
{
    *file = (struct outfile){.name = name, .fd = fcntl(fd, F_DUPFD_CLOEXEC, 3)};
    attach_stream(file);
}

static char *hidden_name(const char *path)
{
    int folder_length = (int)(path_basename(path) - path);
    return xasprintf("%.*s.cst-%d-%.100s", folder_length, path, getpid(), path_basename(path));
}

static int create_temporary(struct outfile *file)
{
    if (file->mode == OUTFILE_WHOLE) {
        char *copy = xstrdup(file->path);
        bool can_name = access("/proc/self/fd", F_OK) == 0; /* see give_name */
        int fd = can_name ? open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
        free(copy);
        if (fd >= 0)
            return fd;
        /* Network and shared folders have no nameless files. */
        file->temporary = hidden_name(file->path);
    } else {
        file->temporary = xasprintf("%s.partial", file->path);
    }
    /* O_EXCL never follows a link that someone else has put under this name. */
    unlink(file->temporary);
    return open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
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

static bool is_foreign_link(const char *name)
{
    struct stat link;
    return lstat(name, &link) == 0 && S_ISLNK(link.st_mode) && link.st_uid &&
           link.st_uid != geteuid();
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

/* Where a name that does not exist leads: it may be a link to a file that is yet to be made. */
static char *follow_links(const char *name)
{
    char *path = xstrdup(name), target[PATH_MAX];
    for (int links = 0; links < LINKS_MAX && !is_foreign_link(path); links++) {
        ssize_t length = readlink(path, target, sizeof target);
        if (length <= 0)
            break;
        int folder_length = *target == '/' ? 0 : (int)(path_basename(path) - path);
        char *next = xasprintf("%.*s%.*s", folder_length, path, (int)length, target);
        free(path);
        path = next;
    }
    return path;
}

static int open_descriptor(struct outfile *file)
{
    struct stat old;
    if (named_descriptor(file->name) >= 0)
        return fcntl(named_descriptor(file->name), F_DUPFD_CLOEXEC, 3);
    bool exists = stat(file->name, &old) == 0;
    if (!exists && (errno != ENOENT || !*path_basename(file->name)))
        return -1;
    if (exists && !S_ISREG(old.st_mode))
        return open(file->name, O_WRONLY | O_CLOEXEC);
    if (exists && access(file->name, W_OK) < 0)
        return -1;
    file->path = exists ? realpath(file->name, NULL) : follow_links(file->name);
    int fd = file->path ? create_temporary(file) : -1;
    if (fd >= 0 && exists)
        fchmod(fd, old.st_mode & 0777);
    return fd;
}

static void release(struct outfile *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
    free(file->temporary);
    *file = (struct outfile){.name = file->name, .fd = -1};
}

int outfile_open(struct outfile *file, const char *name, enum outfile_mode mode,
                 struct error *error)
{
    *file = (struct outfile){.name = name, .mode = mode, .fd = -1};
    if (is_foreign_link(name))
        return error_set(error, EPERM, "cannot write %s: it is another user's symbolic link", name);
    file->fd = above_standard_streams(open_descriptor(file));
    if (file->fd < 0) {
        error_errno(error, "cannot write %s", name);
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
    return errno ? error_errno(error, "cannot write %s", file->name) : 0;
}

static int give_name(struct outfile *file)
{
    if (!file->temporary) {
        /* A link cannot replace a file, but a rename can. */
        char nameless[64];
        snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", file->fd);
        file->temporary = hidden_name(file->path);
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) < 0)
            return -1;
    }
    return rename(file->temporary, file->path);
}

int outfile_commit(struct outfile *file, struct error *error)
{
    int result = outfile_flush(file, error);
    if (result == 0 && file->path && give_name(file) < 0)
        result = error_errno(error, "cannot write %s", file->name);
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
        unlink(file->temporary);
    release(file);
}
