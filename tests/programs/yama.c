/* To preload into cst: /proc/TID/syscall is denied, as Yama denies it to all but an ancestor. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>

int open_but_not_syscall(const char *path, int flags, ...) __asm__("open");
int open_but_not_syscall(const char *path, int flags, ...)
{
    if (fnmatch("/proc/*/syscall", path, 0) == 0) {
        errno = EPERM;
        return -1;
    }
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}
