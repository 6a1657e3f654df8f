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

void target_folder_hold(struct target_folder *folder, int pid, const char *path)
{
    char theirs[64], mounts[64];
    snprintf(theirs, sizeof theirs, "/proc/%d/root%s/", pid, path);
    snprintf(mounts, sizeof mounts, "/proc/%d/ns/mnt", pid);
    /* The same root may have other things mounted under it. */
    bool ours = is_same_file(theirs, *path ? path : "/") &&
                (*path || is_same_file(mounts, "/proc/self/ns/mnt"));
    int fd = ours ? -1 : open(theirs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    folder->fd = fd < 0 ? 0 : fd;
    if (folder->fd)
        snprintf(folder->path, sizeof folder->path, "/proc/self/fd/%d", fd);
    else
        snprintf(folder->path, sizeof folder->path, "%s", path);
}

void target_folder_release(struct target_folder *folder)
{
    if (folder->fd)
        close(folder->fd);
    *folder = (struct target_folder){0};
}
