/* Runs first_act and then second_act, under the thread name that it is given. */
#include <sys/prctl.h>

#include "burn.h"

BURNER(first_act)
BURNER(second_act)

int main(int argc, char **argv)
{
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    first_act(200);
    second_act(400);
    return 0;
}
