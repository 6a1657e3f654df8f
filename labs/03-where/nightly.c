/* lab-nightly: a shop's nightly job. It reads the day's orders, prices them and archives them, in
 * that order, and all three steps call checksum().
 *
 *     lab-nightly monday|tuesday [SECONDS [TRUTH.json]]
 *
 * Each function uses the same CPU time on both days. Only who calls checksum() for how long
 * differs. The work is a stand-in: a loop that runs until the thread's CPU clock says so.
 */
#include <inttypes.h>
#include <stdbool.h>

#include "labkit/workload.h"

enum {
    READ,
    PRICE,
    ARCHIVE,
    STEP_COUNT
};

/* The ground truth about one step, in CPU time. */
struct step {
    const char *name;
    int calls; /* of checksum() */
    uint64_t start_ns, self_ns, checksum_ns, discount_ns;
};

static struct step steps[STEP_COUNT] = {
    [READ] = {.name = "read_orders", .calls = 60},
    [PRICE] = {.name = "price_orders", .calls = 12},
    [ARCHIVE] = {.name = "archive_orders", .calls = 3},
};

static double percent_ns; /* a hundredth of the run */

/* A macro, so that the time is the self time of the function that uses it. Adds it to `spent`. */
#define SPEND(percent, spent)                         \
    do {                                              \
        uint64_t began_ns = thread_cpu_ns();          \
        WORK_FOR_NS((uint64_t)((percent)*percent_ns)) \
        (spent) += thread_cpu_ns() - began_ns;        \
    } while (0)

KEEP_APART static void checksum(struct step *step, double percent)
{
    SPEND(percent, step->checksum_ns);
}

/* No call to this is ever made: the compiler copies its body into price_orders(). */
__attribute__((always_inline)) static inline void apply_discount(struct step *step)
{
    SPEND(16, step->discount_ns);
}

KEEP_APART static void read_orders(struct step *step, double checksum_percent)
{
    SPEND(14, step->self_ns);
    for (int call = 0; call < step->calls; call++)
        checksum(step, checksum_percent / step->calls);
}

KEEP_APART static void price_orders(struct step *step, double checksum_percent)
{
    SPEND(4, step->self_ns);
    apply_discount(step);
    for (int call = 0; call < step->calls; call++)
        checksum(step, checksum_percent / step->calls);
}

KEEP_APART static void archive_orders(struct step *step, double checksum_percent)
{
    SPEND(6, step->self_ns);
    for (int call = 0; call < step->calls; call++)
        checksum(step, checksum_percent / step->calls);
}

static bool write_truth(const char *path)
{
    FILE *file = open_truth(path);
    fprintf(file, "{\"version\": 1, \"steps\": [");
    for (const struct step *step = steps; step < steps + STEP_COUNT; step++)
        fprintf(file,
                "%s\n  {\"name\": \"%s\", \"calls\": %d, \"start_ns\": %" PRIu64
                ", \"self_ns\": %" PRIu64 ", \"checksum_ns\": %" PRIu64
                ", \"discount_ns\": %" PRIu64 "}",
                step == steps ? "" : ",", step->name, step->calls, step->start_ns, step->self_ns,
                step->checksum_ns, step->discount_ns);
    fprintf(file, "\n]}\n");
    return fclose(file) == 0;
}

int main(int argc, char **argv)
{
    bool monday = argc > 1 && strcmp(argv[1], "monday") == 0;
    bool tuesday = argc > 1 && strcmp(argv[1], "tuesday") == 0;
    double seconds = argc > 2 ? number_argument(argv[2]) : 1;
    if (!(monday || tuesday) || seconds > 3600 || argc > 4) {
        fprintf(stderr, "usage: lab-nightly monday|tuesday [SECONDS [TRUTH.json]]\n"
                        "SECONDS of CPU time: up to 3600 (default: 1)\n");
        return 2;
    }
    percent_ns = seconds * 1e7;

    steps[READ].start_ns = thread_cpu_ns();
    read_orders(&steps[READ], monday ? 8 : 46);
    steps[PRICE].start_ns = thread_cpu_ns();
    price_orders(&steps[PRICE], 6);
    steps[ARCHIVE].start_ns = thread_cpu_ns();
    archive_orders(&steps[ARCHIVE], monday ? 46 : 8);

    if (argc > 3 && !write_truth(argv[3])) {
        perror(argv[3]);
        return 1;
    }
    return 0;
}
