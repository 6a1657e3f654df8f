/* Hybrid cores on a made-up sysfs, vendors' codes, and the causes of a denial. Criterion gives each
 * test a process of its own, so what is read once is read anew. */
#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "core/counter.h"
#include "core/events/pfm.h"
#include "core/events/pmu.h"
#include "core/perf.h"

static char sysfs[] = "/tmp/cst-pmus-XXXXXX";

static void make_sysfs(void)
{
    setenv("CST_PMU_DIRECTORY", mkdtemp(sysfs), 1);
}

static int remove_one(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                      UNUSED struct FTW *walk)
{
    return remove(path);
}

static void remove_sysfs(void)
{
    nftw(sysfs, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(machines, .init = make_sysfs, .fini = remove_sysfs);

static void put(const char *name, const char *content)
{
    char *path = xasprintf("%s/%s", sysfs, name);
    for (char *slash = path + strlen(sysfs); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fprintf(file, "%s\n", content);
    fclose(file);
    free(path);
}

static void put_intel(void)
{
    put("cpu_core/type", "4");
    put("cpu_core/cpus", "0-3,8");
    put("cpu_atom/type", "10");
    put("cpu_atom/cpus", "4-7");
}

static const struct perf_event_attr instructions = {.config = PERF_COUNT_HW_INSTRUCTIONS};

Test(machines, each_cpu_gets_the_extended_type_of_its_kind)
{
    put_intel();
    cr_assert_eq(core_attr_on_cpu(instructions, 8).config, 0x400000001);
    cr_assert_eq(core_attr_on_cpu(instructions, 4).config, 0xa00000001);
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .config = 1};
    cr_assert_eq(core_attr_on_cpu(clock, 4).config, 1);
}

Test(machines, cores_that_are_alike_need_nothing)
{
    put("armv8_pmuv3_0/type", "8");
    put("armv8_pmuv3_0/cpus", "0-7");
    cr_assert_eq(core_attr_on_cpu(instructions, 4).config, instructions.config);
}

Test(machines, big_little_uses_each_pmus_own_type)
{
    put("armv8_cortex_a53/type", "8");
    put("armv8_cortex_a53/cpus", "0-3");
    put("armv8_cortex_a72/type", "9");
    put("armv8_cortex_a72/cpus", "4-5");
    put("armv8_cortex_a72/format/event", "config:0-15");
    put("armv8_cortex_a72/events/inst_retired", "event=0x0008");
    struct perf_event_attr big = core_attr_on_cpu(instructions, 5);
    cr_assert(big.type == 9 && big.config == 8);
    struct perf_event_attr raw = {.type = PERF_TYPE_RAW, .config = 0x11};
    cr_assert_eq(core_attr_on_cpu(raw, 0).type, 8);
}

Test(machines, a_group_stays_on_the_pmu_that_a_member_names)
{
    put_intel();
    struct counter counter;
    counter_init(&counter, &(struct event){.attr.type = PERF_TYPE_SOFTWARE}, false, false);
    cr_assert_eq(counter.kind_count, 0);
    counter_share_kinds(&counter, &(struct event){.attr = instructions});
    cr_assert_eq(counter.kind_count, 2);
    counter_share_kinds(&counter, &(struct event){.attr.type = 10});
    counter_share_kinds(&counter, &(struct event){.attr = instructions});
    cr_assert_eq(counter.kind_count, 1);
    cr_assert_str_eq(counter.kinds->name, "cpu_atom");
}

Test(machines, a_socket_is_read_on_one_cpu)
{
    put("power/type", "20");
    put("power/cpumask", "0,16");
    cr_assert(pmu_reads_on(20, 16) && !pmu_reads_on(20, 1) && pmu_reads_on(21, 1));
}

Test(machines, a_count_with_a_scale_says_what_it_is_worth)
{
    put("power/type", "20");
    put("power/format/event", "config:0-7");
    put("power/events/energy-pkg", "event=0x02");
    put("power/events/energy-pkg.scale", "2.3283064365386962890625e-10");
    put("power/events/energy-pkg.unit", "Joules");
    char *worth = pmu_worth_of_count(&(struct perf_event_attr){.type = 20, .config = 2});
    cr_assert_str_eq(worth, "2.32831e-10 Joules");
    free(worth);
    cr_assert_null(pmu_worth_of_count(&(struct perf_event_attr){.type = 20, .config = 1}));
    cr_assert_null(pmu_worth_of_count(&(struct perf_event_attr){.type = 21, .config = 2}));
}

static struct count joined(struct reading core, struct reading atom)
{
    struct count count = {0};
    count_set_reading(&count, reading_without_skew(reading_join_kinds(core, atom)));
    return count;
}

Test(machines, only_real_multiplexing_is_scaled)
{
    struct count whole = joined((struct reading){900, 1000, 750}, (struct reading){100, 1002, 249});
    cr_assert(whole.status == COUNT_EXACT && whole.value == 1000);
    struct count one_kind = joined((struct reading){900, 1000, 1000}, (struct reading){0, 1000, 0});
    cr_assert(one_kind.status == COUNT_EXACT && one_kind.value == 900);
    struct count half = joined((struct reading){450, 1000, 375}, (struct reading){50, 1000, 125});
    cr_assert(half.status == COUNT_SCALED && half.value == 1000);
    struct reading never = {0, 1000, 0};
    cr_assert_eq(joined(never, never).status, COUNT_NOT_COUNTED);
}

/* The manuals give an event select and a unit mask, which are the two low bytes. */
static void expect_code(const char *model, const char *name, unsigned event, unsigned mask)
{
    struct perf_event_attr attr = {0};
    struct error error;
    setenv("LIBPFM_FORCE_PMU", model, 1);
    if (event_pfm_find("PERF_COUNT_SW_CPU_CLOCK", &attr, &error) == 0 &&
        event_pfm_find(name, &attr, &error) == 0)
        cr_skip_test("libpfm4 is absent, or does not know %s", model);
    cr_assert_eq(event_pfm_find(name, &attr, &error), 1, "%s", name);
    cr_assert_eq(attr.type, PERF_TYPE_RAW);
    cr_assert_eq(attr.config & 0xffff, mask << 8 | event, "%s is %llx", name, attr.config);
}

Test(machines, skylake_codes)
{
    expect_code("skx", "MEM_LOAD_RETIRED.L3_MISS", 0xd1, 0x20);
    expect_code("skx", "UOPS_ISSUED.ANY", 0x0e, 0x01);
}

Test(machines, ice_lake_codes)
{
    expect_code("icl", "MEM_LOAD_RETIRED.L1_MISS", 0xd1, 0x08);
    expect_code("icl", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0x08, 0x0e);
}

Test(machines, sapphire_rapids_codes)
{
    expect_code("spr", "UOPS_ISSUED.ANY", 0xae, 0x01);
    expect_code("spr", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0x12, 0x0e);
}

Test(machines, zen_codes)
{
    expect_code("amd64_fam17h_zen2", "RETIRED_INSTRUCTIONS", 0xc0, 0);
    expect_code("amd64_fam17h_zen2", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED", 0xc3, 0);
}

#define LEVEL(number) .has_level = true, .level = (number)

Test(machines, a_denial_gets_its_real_cause)
{
    static const struct {
        struct perf_facts facts;
        const char *cause;
    } cases[] = {
        {{LEVEL(4), .seccomp = true}, "seccomp"},
        {{LEVEL(4), .seccomp = true, .reaches_kernel = true}, "is 4, which denies"},
        {{LEVEL(3), .reaches_kernel = true}, "is 3, which denies"},
        {{LEVEL(3), .reaches_kernel = true, .capable = true}, "do not lift"},
        {{LEVEL(2), .reaches_kernel = true, .user_allowed = true, .root = true},
         "lacks CAP_PERFMON"},
        {{LEVEL(1), .reaches_kernel = true, .seccomp = true}, "security module"},
        {{LEVEL(2)}, "emulator"},
        {{.seccomp = true}, "no perf_event"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        const char *clause = perf_restriction_from(&cases[i].facts);
        cr_expect(strstr(clause, cases[i].cause), "case %zu: %s", i, clause);
    }
}
