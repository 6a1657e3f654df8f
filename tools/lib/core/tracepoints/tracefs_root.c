/* Finds tracefs, or mounts it where nobody else can see it. libtracefs would mount it for the whole
 * machine, and leave it there. */
#include "core/tracepoints/tracefs_root.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USUAL_PLACE "/sys/kernel/tracing"

static int open_if_readable(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && faccessat(fd, "events/header_page", R_OK, AT_EACCESS) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static int open_mounted(bool *mounted)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return -1;
    int fd = -1;
    for (struct mntent *entry; fd < 0 && (entry = getmntent(mounts));) {
        if (strcmp(entry->mnt_type, "tracefs") == 0) {
            *mounted = true;
            fd = open_if_readable(entry->mnt_dir);
        }
    }
    endmntent(mounts);
    return fd;
}

/* A mount namespace belongs to a thread, and ends with it. An open directory keeps its mount alive
 * after that. Stores the descriptor, or minus errno. */
static void *mount_in_own_namespace(void *result)
{
    int fd = -1;
    if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
        mount("tracefs", USUAL_PLACE, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0)
        fd = open(USUAL_PLACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *(int *)result = fd < 0 ? -errno : fd;
    return NULL;
}

/* Since Linux 5.2 a mount needs no place, which suits a chroot that has no /sys. */
static int mount_detached(void)
{
    /* As in <linux/mount.h>, which clashes with some versions of <sys/mount.h>. */
    const int close_on_exec = 1, create = 6;
    int context = (int)syscall(SYS_fsopen, "tracefs", close_on_exec), fd = -1;
    if (context < 0)
        return -1;
    if (syscall(SYS_fsconfig, context, create, NULL, NULL, 0) == 0)
        fd = (int)syscall(SYS_fsmount, context, close_on_exec, 0);
    close(context);
    return fd;
}

/* Returns a descriptor, or minus errno. */
static int open_private(void)
{
    int result = 0;
    pthread_t thread;
    int code = pthread_create(&thread, NULL, mount_in_own_namespace, &result);
    if (code != 0)
        return -code;
    pthread_join(thread, NULL);
    int fd = result == -EINVAL || result == -ENOENT ? mount_detached() : -1;
    return fd >= 0 ? fd : result;
}

static void explain(bool mounted, int code, struct error *error)
{
    if (!mounted && (code == ENOENT || code == ENODEV)) {
        error_set(error, ENODEV, "this kernel offers no tracepoints: it has no tracefs");
    } else if (mounted || code == EPERM || code == EACCES) {
        error_set(error, EACCES, "kernel tracepoints need privilege: %s. %s",
                  mounted ? "this user may not read tracefs"
                          : "tracefs is not mounted, and mounting it takes CAP_SYS_ADMIN",
                  geteuid() == 0 ? "In a container, start it with `--cap-add SYS_ADMIN`."
                                 : "Run the same command as `sudo cst ...`.");
    } else {
        error_set(error, code, "cannot mount tracefs: %s", strerror(code));
    }
}

const char *tracefs_root(struct error *error)
{
    static char path[32];
    if (path[0])
        return path;

    if (access("/proc/self/fd", F_OK) < 0) {
        error_set(error, ENOTSUP, "kernel tracepoints need /proc: mount -t proc proc /proc");
        return NULL;
    }
    bool mounted = false;
    int fd = open_mounted(&mounted);
    if (fd < 0 && !mounted)
        fd = open_private();
    if (fd < 0) {
        explain(mounted, -fd, error);
        return NULL;
    }
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}
