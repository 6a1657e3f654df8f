#include <criterion/criterion.h>

#include "models/trace/pairs.h"

static void count_abandoned(UNUSED const struct open_call *call, void *count)
{
    ++*(int *)count;
}

static struct record at(int32_t tid, uint64_t time_ns)
{
    return (struct record){.kind = RECORD_SAMPLE, .pid = 1, .tid = tid, .time_ns = time_ns};
}

Test(pairs, nothing_is_paired_across_a_gap_or_between_threads)
{
    int abandoned = 0;
    struct pair_tracker tracker = {.abandoned = count_abandoned, .context = &abandoned};
    struct call_end call = {.family = PAIR_SYSCALL, .key = 3};
    struct record records[] = {at(1, 10), at(1, 40), at(1, 50), at(2, 55), at(1, 60), at(1, 70)};

    pairs_enter(&tracker, &records[0], call);
    pairs_add(&tracker, &(struct record){.kind = RECORD_GAP, .time_ns = 20, .gap.until_ns = 30});
    cr_assert_null(pairs_return(&tracker, &records[1], call));

    pairs_enter(&tracker, &records[2], call);
    cr_assert_null(pairs_return(&tracker, &records[3], call));
    cr_assert_eq(pairs_return(&tracker, &records[4], call)->record.time_ns, 50);

    pairs_enter(&tracker, &records[5], call);
    pairs_finish(&tracker);
    cr_assert_eq(abandoned, 1);
}
