/* lab-hiccup: works without a pause, and spins in hiccup() for 20 ms in every 400. It says "ready"
 * and its pid on stderr, ends on SIGINT or SIGTERM or after ten minutes, and prints its own record
 * of the stalls as JSON. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cst.h"
#include "moments.h"

#define STALL_NS 20000000
#define INTERVAL_NS 400000000
#define MOST_STALLS 1500

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = 1;
}

/* By the wall clock, as a wait for something else would be, so load does not move the stalls. */
#define SPIN_UNTIL(end_ns)                   \
    while (!stopping && now_ns() < (end_ns)) \
    WORK(STEPS_PER_LOOK)

KEEP_APART static void ordinary_work(uint64_t end_ns){SPIN_UNTIL(end_ns)}

KEEP_APART static void hiccup(uint64_t end_ns)
{
    SPIN_UNTIL(end_ns)
}

int main(void)
{
    allow_tracing();
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    fprintf(stderr, "ready %d\n", (int)getpid());
    printf("{\"interval_ns\": %d, \"stalls\": [", INTERVAL_NS);
    uint64_t due_ns = now_ns() + INTERVAL_NS / 2;
    for (int i = 0; i < MOST_STALLS; i++, due_ns += INTERVAL_NS) {
        ordinary_work(due_ns);
        if (stopping)
            break;
        uint64_t start_ns = now_ns();
        cst_span_begin("hiccup");
        hiccup(start_ns + STALL_NS);
        cst_span_end();
        printf("%s\n{\"time_ns\": %" PRIu64 ", \"duration_ns\": %" PRIu64 "}", i ? "," : "",
               start_ns, now_ns() - start_ns);
    }
    puts("]}");
    return 0;
}
