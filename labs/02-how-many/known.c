/* lab-known: causes a known number of events, and prints what it did as JSON. */
#include <inttypes.h>
#include <sys/resource.h>

#include "labkit/workload.h"
#include "pages.h"

enum {
    WRITES_PER_PAGE = 3,
    NAP_NS = 1000000,
    PACED_PAGES = 2000,
    PAGES_PER_BATCH = 10
};

/* Only the first write to a page finds it missing. */
static void write_pages(uint64_t pages)
{
    char *memory = pages_map(pages);
    for (int pass = 0; pass < WRITES_PER_PAGE; pass++)
        pages_write(memory, pages);
    printf("{\"pages\": %" PRIu64 ", \"writes\": %" PRIu64 "}\n", pages, pages * WRITES_PER_PAGE);
}

/* On a busy machine the scheduler adds switches of its own, and only the kernel knows how many. */
static void take_naps(uint64_t naps)
{
    for (uint64_t nap = 0; nap < naps; nap++)
        sleep_ns(NAP_NS);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"naps\": %" PRIu64 ", \"preempted\": %ld}\n", naps, usage.ru_nivcsw);
}

static void work_until(uint64_t cpu_ns)
{
    while (thread_cpu_ns() < cpu_ns)
        WORK(20000);
}

/* Works for `total_ns` of CPU time, and spreads its faults evenly from `first_ns` to `last_ns`. */
static void pace_faults(uint64_t first_ns, uint64_t last_ns, uint64_t total_ns)
{
    char *memory = pages_map(PAGES_PER_BATCH);
    uint64_t start_ns = thread_cpu_ns();
    for (uint64_t done = 0; done < PACED_PAGES; done += PAGES_PER_BATCH) {
        work_until(start_ns + first_ns + (last_ns - first_ns) / PACED_PAGES * done);
        pages_write(memory, PAGES_PER_BATCH);
        pages_forget(memory, PAGES_PER_BATCH);
    }
    work_until(start_ns + total_ns);
    printf("{\"pages\": %d}\n", PACED_PAGES);
}

static int usage(void)
{
    fputs("usage: lab-known pages N     write three times to each of N fresh pages\n"
          "       lab-known naps N      sleep N times\n"
          "       lab-known steady MS   work for MS of CPU time, with page faults throughout\n"
          "       lab-known burst MS    the same, with all of the faults in the middle\n",
          stderr);
    return 2;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return usage();
    uint64_t number = (uint64_t)number_argument(argv[2]), total_ns = number * 1000000;
    if (strcmp(argv[1], "pages") == 0)
        write_pages(number);
    else if (strcmp(argv[1], "naps") == 0)
        take_naps(number);
    else if (strcmp(argv[1], "steady") == 0)
        pace_faults(0, total_ns, total_ns);
    else if (strcmp(argv[1], "burst") == 0)
        pace_faults(total_ns / 2, total_ns / 2, total_ns);
    else
        return usage();
    return 0;
}
