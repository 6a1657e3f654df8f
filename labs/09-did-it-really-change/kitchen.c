/* lab-kitchen: 26 functions with known shares, for a given amount of CPU time.
 *
 * It picks the next function at random every few microseconds, far more often than it is sampled.
 * So its samples are independent, as the textbook's formulas assume, and any further difference
 * between runs is one that an option put there. */
#include <stdbool.h>

#include "labkit/workload.h"

#define USAGE                                                                           \
    "usage: lab-kitchen [--ms=CPU_TIME] [--shift=0..35] [--luck] [--release=0..3] "     \
    "[--output=FILE]\n"                                                                 \
    "  --shift    moves that many points of the time from chop to stir\n"               \
    "  --luck     divides their 40 points anew in each process, as a hash seed might\n" \
    "  --release  the exercise: luck, and in one release a real change\n"               \
    "  --output   where to write the ground truth, as JSON\n"

/* clang-format off */
#define EACH_JOB(JOB) \
    JOB(chop) JOB(stir) JOB(bake) JOB(baste) JOB(blanch) JOB(blend) JOB(boil) \
    JOB(braise) JOB(carve) JOB(chill) JOB(drain) JOB(fry) JOB(glaze) JOB(grate) \
    JOB(grill) JOB(knead) JOB(mash) JOB(mince) JOB(peel) JOB(poach) JOB(rinse) \
    JOB(roast) JOB(sear) JOB(sift) JOB(steam) JOB(whisk)
/* clang-format on */
#define NUMBER(name) JOB_##name,
#define DEFINE(name)                  \
    KEEP_APART static void name(void) \
    {                                 \
        WORK(5000);                   \
        done[JOB_##name]++;           \
    }
#define LIST(name) {#name, name},

enum {
    EACH_JOB(NUMBER) JOBS
};

enum {
    RELEASES = 3,
    TICKETS_A_POINT = 2,
    MOST_TICKETS = 256
};

static uint64_t done[JOBS];

EACH_JOB(DEFINE)

static const struct {
    const char *name;
    void (*run)(void);
} jobs[JOBS] = {EACH_JOB(LIST)};

struct settings {
    double ms, shift, release;
    bool luck;
    const char *output;
};

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return value ^ value >> 31;
}

static struct settings read_settings(int argc, char **argv)
{
    struct settings settings = {.ms = 100};
    bool known = true;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (strncmp(word, "--ms=", 5) == 0)
            settings.ms = number_argument(word + 5);
        else if (strncmp(word, "--shift=", 8) == 0)
            settings.shift = number_argument(word + 8);
        else if (strncmp(word, "--output=", 9) == 0)
            settings.output = word + 9;
        else if (strncmp(word, "--release=", 10) == 0) {
            settings.release = number_argument(word + 10);
            settings.luck = true;
        } else if (strcmp(word, "--luck") == 0)
            settings.luck = true;
        else
            known = false;
    }
    if (!known || settings.shift > 35 || settings.release > RELEASES) {
        fputs(USAGE, stderr);
        exit(2);
    }
    return settings;
}

/* A job's share is that of its tickets. Which release changed, and where, is drawn by lot. */
static void deal_tickets(struct settings settings, uint64_t *random, int tickets[JOBS])
{
    for (int job = 0; job < JOBS; job++)
        tickets[job] = 5;
    int pair = 40 * TICKETS_A_POINT;
    tickets[JOB_chop] = settings.luck ? (int)(next_random(random) % (uint64_t)(pair + 1))
                                      : (int)((35 - settings.shift) * TICKETS_A_POINT);
    tickets[JOB_stir] = pair - tickets[JOB_chop];
    uint64_t lot = 9;
    if ((uint64_t)settings.release == 1 + next_random(&lot) % RELEASES)
        tickets[JOB_bake + next_random(&lot) % (JOBS - JOB_bake)] += 18 * TICKETS_A_POINT;
}

KEEP_APART static void cook(const int tickets[JOBS], double ms, uint64_t *random)
{
    int hat[MOST_TICKETS];
    size_t count = 0;
    for (int job = 0; job < JOBS; job++)
        for (int i = 0; i < tickets[job]; i++)
            hat[count++] = job;
    if (!count)
        return;
    uint64_t start_ns = thread_cpu_ns();
    do {
        for (int i = 0; i < 200; i++)
            jobs[hat[next_random(random) % count]].run();
    } while ((double)(thread_cpu_ns() - start_ns) < ms * 1e6);
}

/* Every call does the same work, so a job's share of the calls is its share of the time. */
static void write_truth(const char *path, const int tickets[JOBS])
{
    FILE *file = open_truth(path);
    fprintf(file, "{\"cpu_ns\": %llu, \"jobs\": {", (unsigned long long)thread_cpu_ns());
    for (int job = 0; job < JOBS; job++)
        fprintf(file, "%s\n  \"%s\": {\"tickets\": %d, \"calls\": %llu}", job ? "," : "",
                jobs[job].name, tickets[job], (unsigned long long)done[job]);
    fputs("}}\n", file);
    fclose(file);
}

int main(int argc, char **argv)
{
    struct settings settings = read_settings(argc, argv);
    uint64_t random = now_ns();
    int tickets[JOBS];
    deal_tickets(settings, &random, tickets);
    cook(tickets, settings.ms, &random);
    if (settings.output)
        write_truth(settings.output, tickets);
    return 0;
}
