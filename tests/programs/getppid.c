/* Makes exactly argv[1] getppid system calls, a call that nothing else in a process makes. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char *end = NULL;
    long calls = argc == 2 ? strtol(argv[1], &end, 10) : -1;
    if (calls < 0 || end == argv[1] || *end) {
        fputs("usage: getppid CALLS\n", stderr);
        return 2;
    }
    for (long i = 0; i < calls; i++)
        syscall(SYS_getppid);
    return 0;
}
