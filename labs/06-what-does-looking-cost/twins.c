/* Measures what a tool costs the program that it watches.
 *
 * Two copies of this program take turns at the same piece of work, on the same CPU. The first
 * starts the tool, and the tool starts the second, so only the second is watched. Whatever else
 * slows the machine down slows both alike, and drops out of each round's difference. */
#include <getopt.h>
#include <limits.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "piece.h"

#define LINK_VARIABLE "LAB_TWINS_LINK"
enum {
    WARM_UP_ROUNDS = 3,
    MAX_ROUNDS = 10000
};

static const char usage[] =
    "usage: lab-twins [--rounds N] [--depth N] [--marks N] [--faults N] [--truth FILE] [TOOL...]\n"
    "Times about 1 ms of work, with that many frames, marks and page faults, in two copies of\n"
    "itself. The second runs under TOOL, as in: lab-twins --depth 50 cst sample -F 5000 --\n";

struct order {
    struct piece piece;
    int cpu;
};

struct reply {
    struct timing timing;
    uint64_t process_cpu_ns; /* since the watched copy began */
};

static struct round {
    struct timing alone, watched;
} rounds[MAX_ROUNDS];

static _Noreturn void fail(const char *what, int error)
{
    fprintf(stderr, "lab-twins: %s%s%s\n", what, error ? ": " : "", error ? strerror(error) : "");
    exit(1);
}

/* Where pinning is forbidden the copies may be on different CPUs, which only adds noise. */
static struct timing carry_out(struct order order)
{
    static char *page;
    if (!page) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(order.cpu, &one);
        sched_setaffinity(0, sizeof one, &one);
        page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED)
            fail("cannot map a page", errno);
    }
    order.piece.page = page;
    return descend(&order.piece, order.piece.depth);
}

static int be_watched(int link)
{
    struct order order;
    while (TEMP_FAILURE_RETRY(read(link, &order, sizeof order)) == sizeof order) {
        struct reply reply = {.timing = carry_out(order)};
        reply.process_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (send(link, &reply, sizeof reply, MSG_NOSIGNAL) < 0)
            return 1;
    }
    return 0;
}

static struct reply ask_twin(int link, struct order order)
{
    struct reply reply;
    if (send(link, &order, sizeof order, MSG_NOSIGNAL) < 0 ||
        read(link, &reply, sizeof reply) != sizeof reply)
        fail("the tool did not run the second copy to its end", 0);
    return reply;
}

/* Runs the tool's words followed by this program's path. */
static pid_t start_twin(char **tool, int words, int *link)
{
    static char self[PATH_MAX];
    char number[16], *command[words + 2];
    int ends[2];
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        fail("cannot prepare the second copy", errno);
    int inherited = dup(ends[1]);
    snprintf(number, sizeof number, "%d", inherited);
    setenv(LINK_VARIABLE, number, 1);
    for (int i = 0; i < words; i++)
        command[i] = tool[i];
    command[words] = self;
    command[words + 1] = NULL;
    pid_t pid;
    int error = posix_spawnp(&pid, command[0], NULL, NULL, command, environ);
    if (error)
        fail(command[0], error);
    close(inherited);
    close(ends[1]);
    *link = ends[0];
    return pid;
}

/* Returns the watched copy's CPU time in all. */
static uint64_t take_turns(int link, struct order order, unsigned count)
{
    struct reply reply = {0};
    for (unsigned i = 0; i < count; i++) {
        if (i % 2 == 0)
            rounds[i].alone = carry_out(order);
        reply = ask_twin(link, order);
        rounds[i].watched = reply.timing;
        if (i % 2 == 1)
            rounds[i].alone = carry_out(order);
    }
    return reply.process_cpu_ns;
}

/* The CPU time of the tool and of all that it started. */
static uint64_t finish(pid_t tool, int link)
{
    struct rusage used;
    int status;
    close(link);
    if (wait4(tool, &status, 0, &used) < 0 || status != 0)
        fail("the tool failed", 0);
    return (uint64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000000 +
           (uint64_t)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000;
}

static void write_rounds(FILE *file, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        fprintf(file,
                "%s\n{\"alone\": {\"cpu_ns\": %lu, \"elapsed_ns\": %lu}, "
                "\"watched\": {\"cpu_ns\": %lu, \"elapsed_ns\": %lu}}",
                i ? "," : "", rounds[i].alone.cpu_ns, rounds[i].alone.elapsed_ns,
                rounds[i].watched.cpu_ns, rounds[i].watched.elapsed_ns);
}

static void print_means(unsigned count, uint64_t tool_cpu_ns)
{
    double alone_ns = 0, watched_ns = 0;
    for (unsigned i = 0; i < count; i++) {
        alone_ns += (double)rounds[i].alone.cpu_ns;
        watched_ns += (double)rounds[i].watched.cpu_ns;
    }
    printf("CPU time of %u rounds: alone %.1f ms, watched %.1f ms (%+.1f%%), the tool %.1f ms\n",
           count, alone_ns / 1e6, watched_ns / 1e6, 100 * (watched_ns / alone_ns - 1),
           (double)tool_cpu_ns / 1e6);
}

static void measure(struct order order, unsigned count, char **tool, int words, FILE *truth)
{
    int link;
    pid_t pid = start_twin(tool, words, &link);
    take_turns(link, order, WARM_UP_ROUNDS);
    uint64_t watched_ns = take_turns(link, order, count), both_ns = finish(pid, link);
    uint64_t tool_ns = words && both_ns > watched_ns ? both_ns - watched_ns : 0;
    print_means(count, tool_ns);
    if (!truth)
        return;
    fprintf(truth,
            "{\"version\": 1, \"events_per_round\": %u, \"warm_up_rounds\": %d, "
            "\"watched_cpu_ns\": %lu, \"tool_cpu_ns\": %lu, \"rounds\": [",
            order.piece.marks + order.piece.faults, WARM_UP_ROUNDS, watched_ns, tool_ns);
    write_rounds(truth, count);
    fputs("]}\n", truth);
    if (fclose(truth) != 0)
        fail("cannot write the truth", errno);
}

static unsigned number_between(const char *option, unsigned least, unsigned most)
{
    double number = number_argument(optarg);
    if (number < least || number > most) {
        fprintf(stderr, "lab-twins: %s must be from %u to %u\n", option, least, most);
        exit(2);
    }
    return (unsigned)number;
}

int main(int argc, char **argv)
{
    const char *link = getenv(LINK_VARIABLE);
    if (link)
        return be_watched((int)number_argument(link));

    static const struct option options[] = {{"rounds", required_argument, NULL, 'r'},
                                            {"depth", required_argument, NULL, 'd'},
                                            {"marks", required_argument, NULL, 'm'},
                                            {"faults", required_argument, NULL, 'f'},
                                            {"truth", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    struct order order = {.piece.depth = 1, .cpu = sched_getcpu()};
    unsigned count = 100;
    const char *truth = NULL;
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'r') {
            count = number_between("--rounds", 1, MAX_ROUNDS);
        } else if (option == 'd') {
            order.piece.depth = number_between("--depth", 1, MAX_DEPTH);
        } else if (option == 'm') {
            order.piece.marks = number_between("--marks", 0, MAX_EVENTS);
        } else if (option == 'f') {
            order.piece.faults = number_between("--faults", 0, MAX_EVENTS);
        } else if (option == 't') {
            truth = optarg;
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    measure(order, count, argv + optind, argc - optind, truth ? open_truth(truth) : NULL);
    return 0;
}
