#include "base/process/rollback.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"

#ifdef __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum {
    NONE = -1,
    CLOCK_SLACK_S = 2, /* some file systems keep times no finer than this */
};

struct saved_file {
    uint32_t path; /* in rollback.paths; it also names the copy */
    struct stat status;
};

/* A file that a call names, by the places of its arguments. A rename has two. */
static const struct operand {
    int call;
    int descriptor; /* of the directory, or of the file if there is no path */
    int path, flags;
} operands[] = {
    {SYS_openat, 0, 1, 2},       {SYS_truncate, NONE, 0, NONE}, {SYS_ftruncate, 0, NONE, NONE},
    {SYS_unlinkat, 0, 1, NONE},  {SYS_renameat, 0, 1, NONE},    {SYS_renameat, 2, 3, NONE},
    {SYS_renameat2, 0, 1, NONE}, {SYS_renameat2, 2, 3, NONE},
#ifdef __x86_64__
    {SYS_open, NONE, 0, 1},      {SYS_creat, NONE, 0, NONE},    {SYS_unlink, NONE, 0, NONE},
    {SYS_rename, NONE, 0, NONE}, {SYS_rename, NONE, 1, NONE},
#endif
};

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_IF(value, equal, unequal) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, equal, unequal)

static int install_filter(void)
{
    struct sock_filter code[5 + 2 * ARRAY_LENGTH(operands)] = {
        LOAD(arch), SKIP_IF(OWN_ARCHITECTURE, 1, 0), RETURN(SECCOMP_RET_ALLOW), LOAD(nr)};
    unsigned short length = 4;
    for (size_t i = 0; i < ARRAY_LENGTH(operands); i++) {
        code[length++] = (struct sock_filter)SKIP_IF(operands[i].call, 0, 1);
        code[length++] = (struct sock_filter)RETURN(SECCOMP_RET_USER_NOTIF);
    }
    code[length++] = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* The second flag does nothing here, but a kernel that knows it can let a held call go on. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
                        &(struct sock_fprog){length, code});
}

struct forking {
    int listener_fd, cause;
    pid_t child;
    void (*start)(void *context);
    void *context;
};

static void *fork_under_filter(void *argument)
{
    struct forking *forking = argument;
    forking->listener_fd = install_filter();
    forking->child = fork();
    forking->cause = errno;
    if (forking->child == 0)
        forking->start(forking->context);
    return NULL;
}

/* A filter binds one thread and what it forks. So a thread of its own leaves the supervisor free,
 * and still puts the listener among its descriptors. */
pid_t rollback_start(struct rollback *rollback, void (*start)(void *context), void *context)
{
    struct forking forking = {.listener_fd = -1, .child = -1, .start = start, .context = context};
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, fork_under_filter, &forking);
    if (!failure)
        pthread_join(thread, NULL);
    rollback->listener_fd = forking.listener_fd;
    errno = failure ?: forking.cause;
    return forking.child;
}

static bool read_string(pid_t pid, uint64_t address, char string[PATH_MAX])
{
    char *path = xasprintf("/proc/%d/mem", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (fd < 0)
        return false;
    ssize_t length = pread(fd, string, PATH_MAX, (off_t)address);
    close(fd);
    return length > 0 && memchr(string, '\0', (size_t)length);
}

/* Its absolute path, without links. The file need not exist. NULL if its directory does not. */
static char *path_of(const struct seccomp_notif *call, const struct operand *operand)
{
    char name[PATH_MAX] = "";
    pid_t pid = (pid_t)call->pid;
    if (operand->path != NONE && !read_string(pid, call->data.args[operand->path], name))
        return NULL;
    int fd = operand->descriptor == NONE ? AT_FDCWD : (int)call->data.args[operand->descriptor];
    char *given = *name == '/' ? xstrdup(name)
                  : fd == AT_FDCWD
                      ? xasprintf("/proc/%d/cwd/%s", pid, name)
                      : xasprintf("/proc/%d/fd/%d%s%s", pid, fd, *name ? "/" : "", name);
    char *path = realpath(given, NULL);
    if (!path) {
        const char *base = path_basename(given);
        char *directory = xstrndup(given, (size_t)(base - given)),
             *real = realpath(directory, NULL);
        path = real ? xasprintf("%s/%s", real, base) : NULL;
        free(real);
        free(directory);
    }
    free(given);
    return path;
}

/* Gives the copy the mode and times of `status`. */
static bool copy_file(const char *from, const char *to, const struct stat *status)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return false;
    int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    ssize_t sent = out < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(out, in, NULL, INT_MAX);
    if (out >= 0) {
        fchmod(out, status->st_mode & 0777);
        futimens(out, (struct timespec[]){status->st_atim, status->st_mtim});
        close(out);
    }
    close(in);
    return sent == 0;
}

static char *name_of_copy(const struct rollback *rollback, uint32_t path)
{
    return xasprintf("%s/cst-saved.%u", rollback->directory, path);
}

static bool is_covered(const struct rollback *rollback, const char *path, const struct stat *status)
{
    return S_ISREG(status->st_mode) && !has_prefix(path, "/proc/") && !has_prefix(path, "/sys/") &&
           (uint64_t)status->st_ctime + CLOCK_SLACK_S >= rollback->since_wall_ns / NS_PER_S;
}

/* The first call that changes a file decides whether it is put back. Returns false if it should be,
 * and could not be copied. */
static bool save(struct rollback *rollback, const char *path, int flags)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    bool truncates = flags & O_TRUNC;
    uint32_t known;
    if (intern_find(&rollback->paths, path, strlen(path), &known) ||
        (exists && flags & O_APPEND && !truncates))
        return true;
    bool updates = (flags & O_ACCMODE) == O_RDWR && !truncates;
    if (exists && !updates && is_covered(rollback, path, &status)) {
        struct saved_file file = {intern_count(&rollback->paths), status};
        char *copy = name_of_copy(rollback, file.path);
        bool copied = copy_file(path, copy, &status);
        free(copy);
        if (!copied)
            return false;
        vector_push(&rollback->saved, file);
    }
    intern_add_string(&rollback->paths, path);
    return true;
}

void rollback_serve(struct rollback *rollback)
{
    struct seccomp_notif call = {0};
    if (ioctl(rollback->listener_fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return; /* a signal has ended the call */
    bool safe = true;
    for (const struct operand *operand = operands; operand < operands + ARRAY_LENGTH(operands);
         operand++) {
        int flags = operand->flags == NONE ? O_TRUNC : (int)call.data.args[operand->flags];
        if (operand->call != call.data.nr || !(flags & (O_ACCMODE | O_TRUNC)))
            continue;
        char *path = path_of(&call, operand);
        safe &= !path || save(rollback, path, flags);
        free(path);
    }
    struct seccomp_notif_resp answer = {.id = call.id,
                                        .error = safe ? 0 : -EROFS,
                                        .flags = safe ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
    ioctl(rollback->listener_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static void make_directories_of(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *directory = xstrndup(path, (size_t)(slash - path));
        mkdir(directory, 0777);
        free(directory);
    }
}

bool rollback_finish(struct rollback *rollback)
{
    bool whole = rollback->listener_fd >= 0;
    vector_each (file, &rollback->saved) {
        const char *path = intern_get(&rollback->paths, file->path);
        char *copy = name_of_copy(rollback, file->path);
        make_directories_of(path);
        /* What has taken its place may be read-only, or a link. */
        whole &= copy_file(copy, path, &file->status) ||
                 (errno != ENOSPC && unlink(path) == 0 && copy_file(copy, path, &file->status));
        free(copy);
    }
    if (rollback->listener_fd >= 0)
        close(rollback->listener_fd);
    vector_free(&rollback->saved);
    intern_free(&rollback->paths);
    return whole;
}
