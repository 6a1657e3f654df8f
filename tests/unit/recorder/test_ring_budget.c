#include <criterion/criterion.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/memory.h"
#include "core/cpus.h"
#include "recorder/perf/ring_budget.h"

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

Test(ring_budget, a_ring_is_charged_as_the_power_of_two_that_it_becomes)
{
    struct source tasks = {.ring_bytes_wanted = 256 << 10};
    struct source stacks = {.ring_bytes_wanted = (16 << 20) / 12};
    struct source *const all[] = {&tasks, &stacks};
    ring_budget_share(all, ARRAY_LENGTH(all), 516 << 10);
    cr_assert_eq(stacks.ring_bytes, 256 << 10);
}

Test(ring_budget, the_capabilities_of_a_user_namespace_lift_no_limit)
{
    enum {
        LIMITED,
        UNLIMITED,
        NO_NAMESPACE
    };
    long paranoid = 2;
    file_read_number("/proc/sys/kernel/perf_event_paranoid", &paranoid);
    pid_t child = fork(); /* a process with threads cannot enter one */
    if (child == 0) {
        if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0}) < 0 || unshare(CLONE_NEWUSER) < 0)
            _exit(NO_NAMESPACE);
        _exit(ring_allowance() == SIZE_MAX ? UNLIMITED : LIMITED);
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
    if (WEXITSTATUS(status) == NO_NAMESPACE)
        cr_skip_test("user namespaces are not allowed here");
    cr_assert_eq(WEXITSTATUS(status), paranoid < 0 ? UNLIMITED : LIMITED);
}

Test(cpus, a_list_may_have_holes_and_hundreds_of_cpus)
{
    struct cpu_list list = {0};
    cr_assert(cpu_list_parse(&list, "0-127,130,256-382"));
    cr_assert(list.ids.count == 256 && list.ids.items[128] == 130 && list.ids.items[255] == 382);
    cr_assert_not(cpu_list_parse(&list, "4-2"));
    vector_free(&list.ids);
}
