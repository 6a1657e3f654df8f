#include "core/syscalls.h"

#include <sys/syscall.h>

#include "base/memory.h"

#define CALL(name, family) [SYS_##name] = {#name, CALL_##family}

static const struct {
    const char *name;
    enum call_family family;
} calls[] = {
    CALL(futex, FUTEX),
    CALL(nanosleep, SLEEP),
    CALL(clock_nanosleep, SLEEP),
    CALL(restart_syscall, OTHER),
    CALL(ppoll, POLL),
    CALL(pselect6, POLL),
    CALL(epoll_pwait, POLL),
    CALL(accept, POLL),
    CALL(accept4, POLL),
    CALL(io_uring_enter, POLL),
    CALL(msgrcv, POLL),
    CALL(mq_timedreceive, POLL),
    CALL(read, READ),
    CALL(readv, READ),
    CALL(pread64, READ),
    CALL(preadv, READ),
    CALL(preadv2, READ),
    CALL(recvfrom, READ),
    CALL(recvmsg, READ),
    CALL(recvmmsg, READ),
    CALL(splice, READ),
    CALL(write, WRITE),
    CALL(writev, WRITE),
    CALL(pwrite64, WRITE),
    CALL(pwritev, WRITE),
    CALL(pwritev2, WRITE),
    CALL(sendto, WRITE),
    CALL(sendmsg, WRITE),
    CALL(sendmmsg, WRITE),
    CALL(sendfile, WRITE),
    CALL(connect, WRITE),
    CALL(fsync, STORAGE),
    CALL(fdatasync, STORAGE),
    CALL(syncfs, STORAGE),
    CALL(sync_file_range, STORAGE),
    CALL(fallocate, STORAGE),
    CALL(ftruncate, STORAGE),
    CALL(getdents64, STORAGE),
    CALL(copy_file_range, STORAGE),
    CALL(sync, PATH),
    CALL(msync, PATH),
    CALL(io_getevents, PATH),
    CALL(openat, PATH),
    CALL(newfstatat, PATH),
    CALL(statx, PATH),
    CALL(unlinkat, PATH),
    CALL(renameat2, PATH),
    CALL(mkdirat, PATH),
    CALL(close, OTHER),
    CALL(flock, LOCK),
    CALL(fcntl, LOCK),
    CALL(semop, FUTEX),
    CALL(semtimedop, FUTEX),
    CALL(wait4, CHILD),
    CALL(waitid, CHILD),
    CALL(clone, CHILD),
    CALL(clone3, CHILD),
    CALL(rt_sigsuspend, SIGNAL),
    CALL(rt_sigtimedwait, SIGNAL),
    CALL(ioctl, OTHER),
    CALL(mmap, OTHER),
    CALL(munmap, OTHER),
    CALL(madvise, OTHER),
    CALL(execve, OTHER),
#ifdef SYS_epoll_pwait2
    CALL(epoll_pwait2, POLL),
#endif
#ifdef __x86_64__ /* newer architectures have only the successors of these */
    CALL(poll, POLL),
    CALL(select, POLL),
    CALL(epoll_wait, POLL),
    CALL(pause, SIGNAL),
    CALL(open, PATH),
    CALL(stat, PATH),
    CALL(unlink, PATH),
    CALL(rename, PATH),
    CALL(vfork, CHILD),
#endif
};

static bool is_listed(long number)
{
    return number >= 0 && (size_t)number < ARRAY_LENGTH(calls);
}

const char *syscall_name(long number)
{
    return is_listed(number) ? calls[number].name : NULL;
}

enum call_family syscall_family(long number)
{
    return is_listed(number) ? calls[number].family : CALL_OTHER;
}

bool syscall_takes_file(long number)
{
    enum call_family family = syscall_family(number);
    return family == CALL_READ || family == CALL_WRITE || family == CALL_STORAGE ||
           family == CALL_LOCK;
}
