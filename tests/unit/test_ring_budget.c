#include <criterion/criterion.h>

#include "base/memory.h"
#include "core/cpus.h"
#include "recorder/ring_budget.h"

Test(ring_budget, streams_share_a_small_allowance_and_stacks_get_most)
{
    struct source tasks = {.ring_bytes_wanted = 256 << 10}, counters = {0};
    struct source switches = {.ring_bytes_wanted = 2 << 20},
                  stacks = {.ring_bytes_wanted = 8 << 20};
    struct source *const all[] = {&tasks, &counters, &switches, &stacks};
    ring_budget_share(all, ARRAY_LENGTH(all), SIZE_MAX);
    cr_assert(stacks.ring_bytes == 8 << 20 && counters.ring_bytes == 0);

    size_t allowance = (516 << 10) + (8 << 20) / 256; /* the usual limits, on 256 CPUs */
    ring_budget_share(all, ARRAY_LENGTH(all), allowance);
    cr_assert_leq(tasks.ring_bytes + switches.ring_bytes + stacks.ring_bytes, allowance);
    cr_assert(stacks.ring_bytes >= switches.ring_bytes && switches.ring_bytes >= tasks.ring_bytes);
    cr_assert_geq(tasks.ring_bytes, 32 << 10);
}

Test(cpus, a_list_may_have_holes_and_hundreds_of_cpus)
{
    struct cpu_list list = {0};
    cr_assert(cpu_list_parse(&list, "0-127,130,256-382"));
    cr_assert(list.ids.count == 256 && list.ids.items[128] == 130 && list.ids.items[255] == 382);
    cr_assert_not(cpu_list_parse(&list, "4-2"));
    vector_free(&list.ids);
}
