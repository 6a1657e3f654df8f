#include <criterion/criterion.h>

#include "models/offcpu/wall_ledger.h"
#include "models/offcpu/wall_pool.h"

static uint64_t weight_of(const struct profile *profile, const char *label)
{
    uint64_t weight = 0;
    frame_id frame = stack_table_add_label(profile->table, label);
    vector_each (row, &profile->rows)
        weight += stack_table_leaf(profile->table, row->stack) == frame ? row->amount.weight : 0;
    return weight;
}

static void add(struct ledger *ledger, struct record record)
{
    record.pid = record.tid = 7;
    ledger_add_record(ledger, &record, "worker");
}

Test(wall_ledger, a_life_adds_up_across_a_gap_and_a_hidden_kernel)
{
    struct stack_table *table = stack_table_new();
    struct profile *profile = profile_new(table);
    struct ledger ledger = {profile, 20, 100, .with_running = true, .kernel_hidden = true};
    stack_id work = stack_table_push(table, EMPTY_STACK, stack_table_add_label(table, "work"));
    add(&ledger, (struct record){RECORD_FORK, .time_ns = 1000});
    add(&ledger, (struct record){RECORD_SWITCH, .time_ns = 1010});
    ledger_add_sample(&ledger, &(struct sample){1050, 7, 7, 30, work});
    add(&ledger, (struct record){RECORD_SWITCH, .time_ns = 1110, .context_switch.out = true});
    add(&ledger, (struct record){RECORD_GAP, .time_ns = 1200, .gap.until_ns = 1300});
    add(&ledger, (struct record){RECORD_SWITCH, .time_ns = 1500});
    add(&ledger, (struct record){RECORD_EXIT, .time_ns = 1505});
    ledger_finish(&ledger, 9000);
    cr_assert_eq(profile->total.weight, 505);
    cr_assert_eq(weight_of(profile, "[waiting for a CPU]"), 10);
    cr_assert_eq(weight_of(profile, "work"), 30);
    cr_assert_eq(weight_of(profile, "[running in the kernel, or not sampled]"), 75);
    cr_assert_eq(weight_of(profile, "[lost]"), 390);
    profile_free(profile);
    stack_table_free(table);
}

Test(wall_ledger, a_offcpu_sample_weighs_its_length_over_its_chance)
{
    for (uint64_t length = 100; length < 3000; length += 100) {
        double covered = 0, all = 0;
        for (uint64_t gap = 1000; gap <= 2000; gap++) {
            covered += (double)(length < gap ? length : gap);
            all += (double)gap;
        }
        cr_assert_float_eq(offcpu_sample_weight_ns(length, 2000) * covered / all, (double)length,
                           1);
    }
}
