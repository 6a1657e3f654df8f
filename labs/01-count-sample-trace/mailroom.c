/* lab-mailroom: the program of lab 1's exercise. Measure it before you read it.
 *
 * Given a file's name, it records there what each function really cost, for the checker. */
#include <inttypes.h>
#include <stdbool.h>

#include "labkit/workload.h"

enum {
    STAGES = 6,
    LETTERS = 150,
    LETTERS_PER_STALL = 60,
    WORK_NS = 300000,
    STALL_NS = 250000000
};

struct stage {
    const char *name;
    void (*run)(uint64_t work_ns, uint64_t wait_ns);
    uint64_t cpu_ns, asleep_ns;
};

#define STAGE(name)                                                 \
    KEEP_APART static void name(uint64_t work_ns, uint64_t wait_ns) \
    {                                                               \
        WORK_FOR_NS(work_ns);                                       \
        if (wait_ns)                                                \
            sleep_ns(wait_ns);                                      \
    }

STAGE(open_bag)
STAGE(read_address)
STAGE(weigh_letter)
STAGE(check_stamp)
STAGE(choose_route)
STAGE(load_van)

/* A fault's place comes from its name, so that measuring is easier than reading. */
static int place_of(const char *fault)
{
    uint64_t hash = 0;
    while (*fault)
        hash = hash * 131 + (unsigned char)*fault++;
    return (int)(hash % STAGES);
}

KEEP_APART static void deliver(struct stage *stages, int letter)
{
    bool unlucky = letter % LETTERS_PER_STALL == LETTERS_PER_STALL - 1;
    for (int i = 0; i < STAGES; i++) {
        uint64_t work_ns = i == place_of("hot path") ? 5 * WORK_NS : WORK_NS;
        uint64_t wait_ns = unlucky && i == place_of("long stall") ? STALL_NS : 0;
        uint64_t before_ns = thread_cpu_ns();
        stages[i].run(work_ns, wait_ns);
        stages[i].cpu_ns += thread_cpu_ns() - before_ns;
        stages[i].asleep_ns += wait_ns;
    }
}

static int write_truth(const struct stage *stages, const char *path)
{
    FILE *file = open_truth(path);
    for (int i = 0; i < STAGES; i++)
        fprintf(file, "%s\"%s\": {\"cpu_ns\": %" PRIu64 ", \"asleep_ns\": %" PRIu64 "}",
                i ? ",\n " : "{", stages[i].name, stages[i].cpu_ns, stages[i].asleep_ns);
    fputs("}\n", file);
    return fclose(file) == 0 ? 0 : 1;
}

int main(int argc, char **argv)
{
    struct stage stages[STAGES] = {
        {.name = "open_bag", .run = open_bag},
        {.name = "read_address", .run = read_address},
        {.name = "weigh_letter", .run = weigh_letter},
        {.name = "check_stamp", .run = check_stamp},
        {.name = "choose_route", .run = choose_route},
        {.name = "load_van", .run = load_van},
    };
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fputs("usage: lab-mailroom [TRUTH.json]\n", stderr);
        return 2;
    }
    allow_tracing();
    for (int letter = 0; letter < LETTERS; letter++)
        deliver(stages, letter);
    printf("%d letters delivered\n", LETTERS);
    return argc == 2 ? write_truth(stages, argv[1]) : 0;
}
