/* Two threads on one CPU pass a byte back and forth: ROUNDS times unmarked, and after a pause as
 * often again, in requests of ten rounds. In between it prints its CPU time in nanoseconds.
 *
 * usage: busy_requests ROUNDS
 */
#include <cst.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "ping_pong.h"

int main(int argc, char **argv)
{
    if (argc < 2 || !start_partner())
        return 2;
    long rounds = atol(argv[1]);
    play(rounds);
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("%lld\n", used.tv_sec * 1000000000LL + used.tv_nsec);
    usleep(100000);
    for (long id = 1; id <= rounds / 10; id++) {
        cst_request_begin(id);
        play(10);
        cst_request_end();
    }
    return 0;
}
