/* Valgrind's counts against those of a program whose work is known. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "annotate/callgrind/caches.h"
#include "annotate/callgrind/counts.h"
#include "annotate/callgrind/simulation.h"
#include "base/clock.h"
#include "base/process/child.h"

enum {
    LINES = 1 << 18, /* as in tests/programs/simulated.c */
    SWEEP_BYTES = 64,
};

static char directory[] = "/tmp/cst-simulated-XXXXXX";

static void make_directory(void)
{
    cr_assert(mkdtemp(directory) && setenv("T", directory, 1) == 0);
}

/* Returns the number that the script prints, in hex. */
static uint64_t shell(const char *script)
{
    struct child child;
    struct error error;
    child_run(&child, &(struct child_spec){.argv = (const char *[]){"sh", "-ec", script, NULL}},
              &error);
    cr_assert(child_succeeded(&child), "%s", text_string(&child.errors));
    uint64_t value = strtoull(text_string(&child.output), NULL, 16);
    child_free(&child);
    return value;
}

static void remove_directory(void)
{
    shell("rm -r $T");
}

static void need(const char *program)
{
    char *path = child_find_program(program);
    if (!path)
        cr_skip_test("%s is not installed", program);
    free(path);
}

TestSuite(simulation, .init = make_directory, .fini = remove_directory);

/* $T/main must run the `sweep` of $T/`file` three times. Each of its bytes is listed. */
static void check_three_sweeps(const char *file, const char *wanted_note)
{
    char *script = xasprintf("nm $T/%s | grep ' sweep$'", file);
    uint64_t start = shell(script);
    struct instruction instructions[SWEEP_BYTES] = {0};
    for (size_t i = 0; i < SWEEP_BYTES; i++)
        instructions[i] = (struct instruction){.address = start + i, .size = 1};
    struct listing listing = {.function = "sweep",
                              .path = xasprintf("%s/%s", directory, file),
                              .instructions = {instructions, SWEEP_BYTES, 0}};
    char *argv[] = {xasprintf("%s/main", directory), "family", NULL};
    struct evidence evidence = {0};
    struct notes notes = {0};
    bool worked = simulation_run(&(struct listings){{&listing, 1, 0}}, &evidence,
                                 &(struct simulation_spec){.argv = argv}, &notes);
    const char *last_note = notes.lines.items[notes.lines.count - 1];
    cr_assert(worked && evidence.simulated.by_index, "%s", last_note);
    cr_assert(!wanted_note || strstr(last_note, wanted_note), "%s", last_note);
    cr_assert_not(evidence.simulated.partial);

    const struct instruction_counts *load = evidence.simulated.by_index;
    for (size_t i = 0; i < SWEEP_BYTES; i++) {
        if (evidence.simulated.by_index[i].last_level_misses > load->last_level_misses)
            load = &evidence.simulated.by_index[i];
    }
    cr_assert_eq(load->executions, 3.0 * LINES, "%.0f", load->executions);
    cr_assert_geq(load->first_level_misses, 3.0 * LINES - 3);
    cr_assert_geq(load->last_level_misses, 2.9 * LINES);
    cr_assert(isnan(load->cycles));
    free(evidence.simulated.by_index);
    notes_free(&notes);
    free(argv[0]);
    free(listing.path);
    free(script);
}

Test(simulation, threads_and_children_count_once_at_a_fixed_address)
{
    need("valgrind");
    shell("cc -O2 -pthread -no-pie tests/programs/simulated.c -o $T/main");
    check_three_sweeps("main", "no prefetcher");
}

/* Valgrind before 3.20 reads neither file. The library is found by $ORIGIN and by its soname. */
Test(simulation, a_library_with_clangs_dwarf_5)
{
    need("valgrind");
    need("clang");
    shell("echo 'int one(int a) { return a; }' >$T/one.c; sed s/one/two/ $T/one.c >$T/two.c;"
          "mkdir $T/lib; cc='clang -O2 -gdwarf-5 -pthread';"
          "$cc -shared -fPIC tests/programs/simulated.c $T/one.c -Wl,-soname,libs.so.1 "
          "    -o $T/lib/libs.so.1.0;"
          "cd $T; ln -s libs.so.1.0 lib/libs.so.1;"
          "$cc one.c two.c lib/libs.so.1 -Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib' -o main");
    check_three_sweeps("lib/libs.so.1.0", NULL);
}

/* The script ends at once, where the sampled run is said to have taken a day. */
static bool seems_to_run_for_a_set_time(char *script)
{
    struct listing listing = {.function = "sweep", .path = directory};
    struct simulation_spec spec = {.argv = (char *[]){"sh", "-c", script, NULL},
                                   .sampled_ns = 86400 * NS_PER_S};
    struct evidence evidence = {0};
    struct notes notes = {0};
    cr_assert(simulation_run(&(struct listings){{&listing, 1, 0}}, &evidence, &spec, &notes));
    cr_assert(evidence.simulated.partial);
    bool said = false;
    vector_each (line, &notes.lines)
        said |= strstr(*line, "for a set time") != NULL;
    notes_free(&notes);
    return said;
}

Test(simulation, a_run_that_was_not_slowed_watched_the_clock_unless_it_was_cut_short)
{
    need("valgrind");
    cr_assert(seems_to_run_for_a_set_time("true"));
    cr_assert_not(seems_to_run_for_a_set_time("kill $$"));
}

Test(simulation, the_second_level_is_l2_with_sets_that_valgrind_takes)
{
    cr_assert(simulation_caches_choose(directory).assumed);
    shell("cd $T; cache() { mkdir index$1; cd index$1; echo $2 >level; echo $3 >type;"
          "echo $4 >size; echo $5 >ways_of_associativity; echo 64 >coherency_line_size; cd ..; };"
          "cache 0 1 Data 48K 12; cache 1 1 Instruction 32K 8; cache 2 2 Unified 1280K 16;"
          "cache 3 3 Unified 266240K 20");
    struct simulated_caches caches = simulation_caches_choose(directory);
    cr_assert_not(caches.assumed);
    cr_assert(caches.data.bytes == 49152 && caches.data.ways == 12);
    cr_assert(caches.second.bytes == 1310720 && caches.second.ways == 20);
}

static void print_counts(void *context, const char *object, uint64_t address,
                         const struct instruction_counts *counts)
{
    text_printf(context, "%s %x %.0f %.0f %.0f;", object, (unsigned)address, counts->executions,
                counts->first_level_misses, counts->mispredictions);
}

Test(simulation, what_a_call_costs_is_not_the_calls_own)
{
    char file[] = "events: Ir D1mr D1mw Bcm\nob=(1) /a\nfn=(1) f\n0x10 5 1 2\ncob=(2) /b\n"
                  "calls=1 0x99\n* 900 900\n+4 6 0 0 3\n-2 7\nob=(2)\n0x99 8\ntotals: 26\n";
    for (size_t cut = 0; cut < 2; cut++) {
        struct text seen = {0};
        FILE *stream = fmemopen(file, strlen(file) - cut, "r");
        cr_assert_eq(simulation_counts_read(stream, print_counts, &seen), !cut);
        cr_assert_str_eq(seen.bytes, "/a 10 5 3 0;/a 14 6 0 3;/a 12 7 0 0;/b 99 8 0 0;");
        fclose(stream);
        text_free(&seen);
    }
}
