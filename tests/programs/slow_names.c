/* Preloaded into cst: its loader of names takes two seconds over the first file, as it can on a
 * busy machine. Says so on stderr, so that a test knows that it took effect. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int stat(const char *path, struct stat *status)
{
    static atomic_flag delayed = ATOMIC_FLAG_INIT;
    if (gettid() != getpid() && strstr(path, "/.build-id/") &&
        !atomic_flag_test_and_set(&delayed)) {
        fputs("names are slow\n", stderr);
        sleep(2);
    }
    return fstatat(AT_FDCWD, path, status, 0);
}
