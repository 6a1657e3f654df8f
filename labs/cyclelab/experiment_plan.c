/* What a request costs, by its arm and its slice. Arm B ranks with a model, which takes more of
 * everything and misses its cache more often. */
#include "experiment.h"
#include "random.h"
#include "timing.h"

enum {
    MEAN_STEPS_PER_PERCENT = 400 /* makes a request last about 0.1 ms */
};

const char *const arm_names[ARMS] = {"A", "B"};
const char *const slice_names[SLICES] = {"mobile", "desktop", "api"};

static const struct {
    uint64_t rank_percent, slow_per_thousand;
    size_t pages, blocks, response_bytes;
} arms[ARMS] = {{20, 5, 1, 2, 1000}, {40, 30, 3, 5, 1500}};

static const struct {
    uint64_t below_percentile, work_percent;
    size_t extra_pages, block_bytes, request_bytes, response_times;
} slices[SLICES] = {
    {50, 80, 0, 2048, 300, 1}, {85, 120, 1, 4096, 600, 3}, {100, 100, 2, 8192, 2000, 2}};

/* From half the mean to one and a half, so that no sampling period falls into step. */
static uint64_t around(uint64_t mean, uint64_t *random)
{
    return mean / 2 + random_next(random) % (mean + 1);
}

struct plan plan_request(const struct experiment_options *options, uint64_t id)
{
    uint64_t random = random_at(options->seed, id);
    struct plan plan = {.id = id, .arm = (int)(random_next(&random) % ARMS)};
    uint64_t percentile = random_next(&random) % 100;
    while (percentile >= slices[plan.slice].below_percentile)
        plan.slice++;

    uint64_t steps =
        around(MEAN_STEPS_PER_PERCENT * slices[plan.slice].work_percent / 100, &random);
    plan.steps[KERNEL_PARSE] = (30 - options->shift_percent) * steps;
    plan.steps[KERNEL_QUERY] = 15 * steps;
    plan.steps[KERNEL_RANK_A + plan.arm] = arms[plan.arm].rank_percent * steps;
    plan.steps[KERNEL_RENDER] = (25 + options->shift_percent) * steps;

    plan.pages = arms[plan.arm].pages + slices[plan.slice].extra_pages + random_next(&random) % 2;
    plan.blocks = arms[plan.arm].blocks;
    plan.block_bytes = around(slices[plan.slice].block_bytes, &random);
    plan.request_bytes = around(slices[plan.slice].request_bytes, &random);
    plan.response_bytes =
        around(arms[plan.arm].response_bytes * slices[plan.slice].response_times, &random);
    if (random_next(&random) % 1000 < arms[plan.arm].slow_per_thousand)
        plan.sleep_ns = around(4 * MILLISECOND_NS, &random);
    /* Longer loops would leave the system calls as they were, and so move the shares. Doing some
     * requests' work over again scales all of it alike. */
    plan.rounds = (int)((options->scale_percent + random_next(&random) % 100) / 100);
    return plan;
}
