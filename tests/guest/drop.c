/* drop COMMAND...: runs the command as an ordinary user, which BusyBox's setpriv cannot do. */
#include <grp.h>
#include <stdio.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

int main(int argc, char **argv)
{
    if (argc > 1 && setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0)
        execvp(argv[1], argv + 1);
    perror("drop");
    return 127;
}
