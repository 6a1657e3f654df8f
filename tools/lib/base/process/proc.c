/* Lists and fields of /proc. */
#include "base/process/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/io/file.h"

struct proc_numbers proc_list(const char *path_format, ...)
{
    char path[64];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    struct proc_numbers list = {0};
    DIR *directory = opendir(path);
    if (!directory)
        return list;
    for (struct dirent *entry; (entry = readdir(directory));)
        if (isdigit((unsigned char)entry->d_name[0]))
            vector_push(&list.numbers, (int)strtol(entry->d_name, NULL, 10));
    closedir(directory);
    errno = 0;
    return list;
}

struct proc_numbers proc_children(pid_t pid, pid_t tid)
{
    struct proc_numbers children = {0};
    char *list = file_read("/proc/%d/task/%d/children", pid, tid), *next = list;
    for (pid_t child; next && (child = (pid_t)strtol(next, &next, 10)) > 0;)
        vector_push(&children.numbers, child);
    free(list);
    return children;
}

uint64_t proc_status_number(pid_t pid, const char *label)
{
    char *status = file_read("/proc/%d/status", pid);
    uint64_t number = 0;
    file_field(status, label, &number);
    free(status);
    return number;
}

pid_t proc_parent(pid_t pid)
{
    return (pid_t)proc_status_number(pid, "PPid:");
}

/* "NSpid: 4107 12 1" has a thread's id in each of its PID namespaces, the outermost first. */
static struct proc_numbers namespace_ids(pid_t pid, pid_t tid)
{
    struct proc_numbers ids = {0};
    char *status = file_read("/proc/%d/task/%d/status", pid, tid);
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
    for (char *next = line ? strchr(line, '\t') : NULL; next && *next == '\t';)
        vector_push(&ids.numbers, (int)strtol(next + 1, &next, 10));
    free(status);
    return ids;
}

size_t proc_namespace_depth(pid_t pid)
{
    struct proc_numbers ids = namespace_ids(pid, pid);
    size_t depth = ids.numbers.count ? ids.numbers.count - 1 : 0;
    vector_free(&ids.numbers);
    return depth;
}

pid_t proc_pid_at_depth(pid_t pid, size_t depth)
{
    struct proc_numbers ids = namespace_ids(pid, pid);
    pid_t id = depth < ids.numbers.count ? ids.numbers.items[depth] : 0;
    vector_free(&ids.numbers);
    return id;
}

pid_t proc_inner_tid(pid_t pid, pid_t tid)
{
    struct proc_numbers ids = namespace_ids(pid, tid);
    pid_t inner = ids.numbers.count ? ids.numbers.items[ids.numbers.count - 1] : 0;
    vector_free(&ids.numbers);
    return inner;
}

bool proc_is_32_bit(pid_t tid)
{
    char path[32];
    unsigned char ident[EI_NIDENT] = {0};
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool narrow = read(fd, ident, sizeof ident) > EI_CLASS && ident[EI_CLASS] == ELFCLASS32;
    close(fd);
    return narrow;
}

size_t proc_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &here, 1, &there, 1, 0);
    return got > 0 ? (size_t)got : 0;
}

size_t proc_read_blocks(pid_t tid, const uint64_t *addresses, size_t count, size_t block_size,
                        void *bytes)
{
    struct iovec here = {bytes, 0}, there[256];
    size_t ranges = 0;
    for (size_t i = 0; i < count; i++, here.iov_len += block_size) {
        if (i && addresses[i] == addresses[i - 1] + block_size)
            there[ranges - 1].iov_len += block_size;
        else if (ranges < ARRAY_LENGTH(there))
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
            there[ranges++] = (struct iovec){(void *)addresses[i], block_size};
        else
            break;
    }
    ssize_t got = ranges ? process_vm_readv(tid, &here, 1, there, ranges, 0) : 0;
    return got > 0 ? (size_t)got / block_size : 0;
}

/* The first line is the name, which may hold any text but a newline. */
static uint64_t status_set(const char *status, const char *label)
{
    const char *lines = status ? strchr(status, '\n') : NULL;
    const char *line = lines ? strstr(lines, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

struct proc_signals proc_signals_of(pid_t tid)
{
    uint64_t ignored_by_default =
        signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
    char *status = file_read("/proc/%d/status", tid);
    if (!status)
        return (struct proc_signals){0};
    struct proc_signals signals = {
        .pending = status_set(status, "SigPnd:") | status_set(status, "ShdPnd:"),
        .blocked = status_set(status, "SigBlk:"),
        .caught = status_set(status, "SigCgt:"),
    };
    signals.ignored = status_set(status, "SigIgn:") | (ignored_by_default & ~signals.caught);
    free(status);
    return signals;
}

uint64_t proc_own_capabilities(const char *label)
{
    char *status = file_read("/proc/self/status");
    uint64_t set = status_set(status, label);
    free(status);
    return set;
}

/* Only the first user namespace maps every id. */
bool proc_in_user_namespace(void)
{
    char *map = file_read("/proc/self/uid_map");
    bool partial = map && !strstr(map, " 4294967295");
    free(map);
    return partial;
}

bool proc_in_pid_namespace(void)
{
    const ino_t first = 0xeffffffc; /* the kernel's PROC_PID_INIT_INO */
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != first;
}
