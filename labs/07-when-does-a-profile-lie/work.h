/* Ways to spend CPU time, and a ledger of who spent it, for the two programs of lab 7. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include "labkit/workload.h"

/* Makes no calls, so with build.mk's flags it sets up no frame, like much library code. */
static KEEP_APART void checksum(void)
{
    WORK(100000)
}

/* By the raw system call: a recent libc would make the bytes in user mode. */
static KEEP_APART void draw_random_bytes(void)
{
    char bytes[32768];
    if (syscall(SYS_getrandom, bytes, sizeof bytes, 0) < 0) {
        perror("getrandom");
        exit(1);
    }
}

/* A step works until a meter (the CPU clock, or the number of page faults) reads `end`. */
struct step {
    const char *name;
    void (*work)(uint64_t end);
    uint64_t planned, spent;
};

#define STEP(function, amount)                                     \
    {                                                              \
        .name = #function, .work = (function), .planned = (amount) \
    }
#define MS UINT64_C(1000000)

/* Takes each step in turn, round after round. The ends are absolute, so the beat never drifts. */
static KEEP_APART void serve(struct step *steps, size_t count, uint64_t rounds,
                             uint64_t (*meter)(void))
{
    uint64_t now = meter(), end = now;
    for (uint64_t round = 0; round < rounds; round++)
        for (struct step *step = steps; step < steps + count; step++) {
            uint64_t start = now;
            end += step->planned;
            step->work(end);
            now = meter();
            step->spent += now - start;
        }
}

/* The ground truth, as JSON: what each step spent, with its callees and the kernel. */
static void write_ledger(const struct step *steps, size_t count, FILE *file)
{
    fputs("{\"spent\": {", file);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s\"%s\": %llu", i ? ", " : "", steps[i].name,
                (unsigned long long)steps[i].spent);
    fputs("}}\n", file);
}
