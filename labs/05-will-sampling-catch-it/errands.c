/* lab-errands: the program of lab 5's exercise. Between its jobs it runs four errands, each a span.
 * Which name gets which behaviour is dealt out as it starts, so measure it: reading will not help.
 * With --truth it prints its own record, for the checker. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cst.h"
#include "moments.h"

#define ERRAND_COUNT 4
#define JOB_COUNT 240
#define DEAL_SEED 5

struct errand {
    const char *name;
    void (*run)(struct errand *);
    bool sleeps;
    int every; /* jobs */
    uint64_t length_ns;
    int count;
    uint64_t total_ns;
};

#define ERRAND(function)                                    \
    KEEP_APART static void function(struct errand *self)    \
    {                                                       \
        if (self->sleeps)                                   \
            self->total_ns += stay_asleep(self->length_ns); \
        else                                                \
            USE_CPU(self->length_ns, self->total_ns)        \
    }

ERRAND(expire_keys)
ERRAND(flush_log)
ERRAND(renew_lease)
ERRAND(resize_table)

KEEP_APART static void run_job(void)
{
    uint64_t used_ns = 0;
    USE_CPU(lrand48() % 2000000, used_ns)
}

static void run_errand(struct errand *errand)
{
    cst_span_begin(errand->name);
    errand->run(errand);
    cst_span_end();
    errand->count++;
}

static void deal(struct errand *errands)
{
    srand48(DEAL_SEED);
    long first = lrand48();
    for (int rank = 0; rank < ERRAND_COUNT; rank++) {
        struct errand *errand = &errands[(first + rank) % ERRAND_COUNT];
        errand->sleeps = rank == 2;
        errand->every = 3 + rank * (rank + 3) + (int)(lrand48() % 2);
        uint64_t length_us = rank == 0 ? 30 : 300 + lrand48() % 300;
        errand->length_ns = length_us * (errand->sleeps ? 9000 : 1000);
    }
    srand48((long)now_ns());
}

static void print_truth(const struct errand *errands)
{
    for (int i = 0; i < ERRAND_COUNT; i++)
        printf("%s{\"name\": \"%s\", \"sleeps\": %s, \"count\": %d, \"total_ns\": %" PRIu64 "}",
               i ? ",\n" : "[", errands[i].name, errands[i].sleeps ? "true" : "false",
               errands[i].count, errands[i].total_ns);
    puts("]");
}

int main(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && strcmp(argv[1], "--truth") != 0)) {
        fputs("Usage: lab-errands [--truth]\n", stderr);
        return 2;
    }
    struct errand errands[ERRAND_COUNT] = {
        {.name = "expire_keys", .run = expire_keys},
        {.name = "flush_log", .run = flush_log},
        {.name = "renew_lease", .run = renew_lease},
        {.name = "resize_table", .run = resize_table},
    };
    allow_tracing();
    deal(errands);
    for (int job = 1; job <= JOB_COUNT; job++) {
        run_job();
        for (int i = 0; i < ERRAND_COUNT; i++)
            if (job % errands[i].every == 0)
                run_errand(&errands[i]);
    }
    if (argc == 2)
        print_truth(errands);
    return 0;
}
