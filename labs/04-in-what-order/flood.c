/* Sends numbered events: a trickle, a burst, and a trickle again.
 *
 * With the numbers, a trace can be checked for holes. An event is a write whose offset is its
 * number, or a mark such as "debug 17". One in 100 is for the journal, and the rest are debug
 * lines. Under lab-freeze the tracer is stopped during the burst. What was sent goes to stdout as
 * JSON.
 */
#include <cst.h>
#include <err.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common.h"
#include "freeze.h"
#include "labkit/workload.h"

enum {
    TRICKLE = 400,
    BATCH = 100,
    JOURNAL_EVERY = 100,
    /* cst.h moves a thread to a larger ring if it makes 1,024 marks within 250 ms. A batch every
     * 30 ms stays below that, so the first ring is the one that overflows. */
    PAUSE_NS = 30000000
};

static bool use_marks;
static long sent, journal_sent;

static void send_event(void)
{
    bool for_journal = sent % JOURNAL_EVERY == 0;
    if (use_marks) {
        char name[32];
        snprintf(name, sizeof name, "%s %ld", for_journal ? "write" : "debug", sent);
        cst_mark(name);
    } else {
        write_numbered(for_journal ? JOURNAL_FD : DEBUG_FD, sent);
    }
    sent++;
    journal_sent += for_journal;
}

static void send_events(long count, bool paced)
{
    for (long done = 1; done <= count; done++) {
        send_event();
        if (paced && done % BATCH == 0)
            sleep_ns(PAUSE_NS);
    }
}

static void send_burst(long count)
{
    const char *freeze = getenv(FREEZE_VARIABLE);
    int fd = freeze ? (int)number_argument(freeze) : -1;
    char byte = 0;
    if (freeze && (write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1))
        err(1, "lab-freeze did not stop the tracer");
    send_events(count, use_marks);
    if (freeze && write(fd, &byte, 1) != 1)
        err(1, "cannot reach lab-freeze");
}

/* The kernel has a ring for each CPU. Staying on one fills just that one. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        warn("cannot stay on one CPU");
}

int main(int argc, char **argv)
{
    use_marks = argc == 3 && strcmp(argv[1], "marks") == 0;
    if (argc != 3 || (!use_marks && strcmp(argv[1], "writes") != 0))
        errx(2, "usage: lab-flood writes|marks EVENTS-IN-THE-BURST");
    long burst = (long)number_argument(argv[2]);
    open_files();
    if (!use_marks)
        stay_on_this_cpu();

    send_events(TRICKLE, true);
    send_burst(burst);
    send_events(TRICKLE, true);
    printf("{\"sent\": %ld, \"journal\": %ld, \"burst\": [%d, %ld]}\n", sent, journal_sent, TRICKLE,
           TRICKLE + burst);
    return 0;
}
