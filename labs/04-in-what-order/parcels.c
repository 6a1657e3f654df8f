/* The exercise of lab 4: a warehouse. Trace it; the answer is not written here.
 *
 * Each parcel is a request of cst.h, and takes the same five steps, each a mark. Several parcels
 * are under way at once, and the warehouse makes other marks too.
 */
#include <cst.h>
#include <err.h>
#include <stdio.h>

enum {
    PARCELS = 300,
    BENCHES = 6,
    STEPS = 5
};

static const char *const step_names[STEPS] = {"pick", "weigh", "pack", "label", "ship"};

struct bench {
    int parcel, done; /* parcel 0 is none */
};

/* The same on every machine, so that each run is like the last. */
static int below(int limit)
{
    static uint64_t state = 4;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((state >> 33) % (uint64_t)limit);
}

static void take_step(int parcel, int step)
{
    cst_request_begin(parcel);
    for (int polls = below(12); polls > 0; polls--)
        cst_mark(below(2) ? "poll scanner" : "poll belt");
    cst_mark(step_names[step]);
    cst_request_end();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        errx(2, "unexpected argument '%s': lab-parcels takes none", argv[1]);
    struct bench benches[BENCHES] = {0};
    int odd_parcel = 1 + below(PARCELS), odd_step = below(STEPS - 1), begun = 0;
    for (int finished = 0; finished < PARCELS;) {
        struct bench *bench = &benches[below(BENCHES)];
        if (!bench->parcel && begun < PARCELS)
            *bench = (struct bench){.parcel = ++begun};
        if (!bench->parcel)
            continue;
        int step = bench->done++;
        if (bench->parcel == odd_parcel)
            step += (step == odd_step) - (step == odd_step + 1);
        take_step(bench->parcel, step);
        if (bench->done == STEPS) {
            bench->parcel = 0;
            finished++;
        }
    }
    printf("%d parcels shipped\n", PARCELS);
    return 0;
}
