/* A directory as another process sees it. In a container that is not the directory we see, and it
 * can be reached only while the process lives, so it is held open. All zeroes is our own root. */
#pragma once

struct target_directory {
    char path[32]; /* by which we reach it */
    int fd;        /* 0 if it is the same as ours */
};

/* `path` is short and has no final slash: "" is the root. */
void target_directory_hold(struct target_directory *directory, int pid, const char *path);
void target_directory_release(struct target_directory *directory);
