/* spinners MS [wait]: burns MS of CPU time in each of the main thread, a second thread and a child
 * process. With "wait" it prints "ready" and starts once a line arrives on stdin. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long duration_ms;

BURNER(in_main)
BURNER(in_thread)
BURNER(in_child)

static void *run_thread(void *unused)
{
    prctl(PR_SET_NAME, "second");
    in_thread(duration_ms);
    return unused;
}

int main(int argc, char **argv)
{
    duration_ms = strtol(argv[1], NULL, 10);
    if (argc > 2) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (fork() == 0) {
        in_child(duration_ms);
        _exit(0);
    }
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, NULL);
    in_main(duration_ms);
    pthread_join(thread, NULL);
    wait(NULL);
    return 0;
}
