#include "stacks/target_directory.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void target_directory_hold(struct target_directory *directory, int pid, const char *path)
{
    char theirs[64], mounts[64];
    snprintf(theirs, sizeof theirs, "/proc/%d/root%s/", pid, path);
    snprintf(mounts, sizeof mounts, "/proc/%d/ns/mnt", pid);
    /* The same root may have other things mounted under it. */
    bool ours = is_same_file(theirs, *path ? path : "/") &&
                (*path || is_same_file(mounts, "/proc/self/ns/mnt"));
    int fd = ours ? -1 : open(theirs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    directory->fd = fd < 0 ? 0 : fd;
    if (directory->fd)
        snprintf(directory->path, sizeof directory->path, "/proc/self/fd/%d", fd);
    else
        snprintf(directory->path, sizeof directory->path, "%s", path);
}

void target_directory_release(struct target_directory *directory)
{
    if (directory->fd)
        close(directory->fd);
    *directory = (struct target_directory){0};
}
