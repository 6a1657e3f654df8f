#include <criterion/criterion.h>
#include <string.h>

#include "base/clock.h"
#include "profile/flamegraph/flame_layout.h"
#include "profile/flamegraph/page.h"
#include "profile/flamegraph/svg.h"
#include "profile/places.h"

static struct profile *profile;

static void set_up(void)
{
    profile = profile_new(stack_table_new());
    profile->title = "title";
    profile->event = "cpu-clock";
    profile->source = "perf_event";
}

static void tear_down(void)
{
    stack_table_free(profile->table);
    profile_free(profile);
}

TestSuite(pictures, .init = set_up, .fini = tear_down);

static stack_id call(stack_id caller, const char *name)
{
    return stack_table_push(profile->table, caller, stack_table_add_label(profile->table, name));
}

static void add(stack_id stack, uint64_t time_ns)
{
    profile_add(profile, &(struct sample){.time_ns = time_ns, .weight = 10, .stack = stack}, "t");
}

static char *written_by(void (*write)(const struct profile *, FILE *))
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    write(profile, stream);
    fclose(stream);
    return text;
}

Test(pictures, slices_stay_bounded_and_keep_each_sample_in_its_place)
{
    profile->keeps_time = true;
    profile->start_ns = NS_PER_S;
    stack_id stack = call(EMPTY_STACK, "main");
    for (uint64_t second = 0; second < 100000; second++)
        add(stack, profile->start_ns + second * NS_PER_S);
    uint64_t width_ns = slices_width_ns(&profile->slices), expected[SLICES_MAX] = {0}, total = 0;
    for (uint64_t second = 0; second < 100000; second++)
        expected[second * NS_PER_S / width_ns]++;
    cr_assert(profile->slices.cells.count > SLICES_MAX / 2);
    vector_each (cell, &profile->slices.cells) {
        cr_assert(cell->slice < SLICES_MAX && cell->samples == expected[cell->slice]);
        total += cell->weight;
    }
    cr_assert_eq(total, profile->total.weight);
}

static stack_id call_in(stack_id caller, const char *path, const char *name)
{
    struct stack_table *table = profile->table;
    struct module module = {MODULE_FILE, .path = stack_table_add_string(table, path)};
    struct source_line line = {.function = stack_table_add_string(table, name)};
    frame_id frame =
        stack_table_add_frame(table, stack_table_add_module(table, &module), line.function);
    stack_table_name_frame(table, frame, &line, 1);
    return stack_table_push(table, caller, frame);
}

static void print_places(const struct profile *of, FILE *stream)
{
    places_print(of, 10, stream);
}

Test(pictures, a_place_ends_in_the_call_that_the_program_made)
{
    const char *libc = "/lib/libc.so.6";
    stack_id save = call_in(call_in(EMPTY_STACK, "/app", "main"), "/app", "save");
    add(call_in(call_in(save, libc, "fsync"), libc, "__syscall_cancel"), 0);
    add(call_in(call_in(save, libc, "read"), libc, "__syscall_cancel"), 0);
    add(call(call_in(save, libc, "memcpy"), "[waiting for a CPU]"), 0);
    add(call_in(call_in(EMPTY_STACK, libc, "clone"), libc, "poll"), 0);
    char *text = written_by(print_places);
    cr_assert(strstr(text, " main > save > fsync\n") && strstr(text, " main > save > read\n") &&
                  strstr(text, " main > save > [waiting for a CPU]\n") &&
                  strstr(text, " t > poll\n"),
              "%s", text);
    free(text);
}

Test(pictures, the_tree_merges_addresses_and_knows_libraries_and_inlining)
{
    struct stack_table *table = profile->table;
    struct module libc = {MODULE_FILE, .path = stack_table_add_string(table, "/lib/libc.so.6")};
    uint32_t module = stack_table_add_module(table, &libc);
    struct source_line lines[] = {{.function = stack_table_add_string(table, "outer")},
                                  {.function = stack_table_add_string(table, "inner")}};
    for (size_t count = 1; count <= 2; count++) {
        frame_id frame = stack_table_add_frame(table, module, 0x100 * count);
        stack_table_name_frame(table, frame, lines, count);
        add(stack_table_push(table, EMPTY_STACK, frame), 0);
    }
    struct call_tree tree = call_tree_of(profile);
    cr_assert_eq(tree.nodes.count, 4);
    const struct tree_node *outer = &tree.nodes.items[2], *inner = &tree.nodes.items[3];
    cr_assert(outer->total.samples == 2 && !outer->inlined);
    cr_assert(inner->total.samples == 1 && inner->inlined && inner->parent == 2);
    cr_assert_eq(tree.functions.items[inner->function].kind, CODE_LIBRARY);
    call_tree_free(&tree);
}

Test(pictures, a_wide_and_deep_svg_is_bounded_and_says_what_it_lacks)
{
    stack_id deep = EMPTY_STACK;
    for (int depth = 0; depth < 5000; depth++)
        deep = call(deep, "recurse");
    for (unsigned i = 0; i < 50000; i++) {
        add(call(call(call(call(0, with_commas(i % 3000).text), "a"), "b"), with_commas(i).text),
            0);
        add(i % 2 ? deep : EMPTY_STACK, 0);
    }
    profile->lost = 7;
    profile->throttled = 2;
    char *svg = written_by(svg_write);
    cr_assert_lt(strlen(svg), 1500000);
    cr_assert(strstr(svg, "100,000 samples of cpu-clock") && strstr(svg, "7 more lost"));
    cr_assert(strstr(svg, "throttled 2 times"));
    cr_assert(strstr(svg, "boxes of under") && strstr(svg, "4,746 boxes below row 256"));
    free(svg);
}

Test(pictures, markup_in_a_name_stays_text)
{
    const char *name = "</script><b>]]><!--\"\\;\n\xff";
    struct notes notes = {0};
    notes_add(&notes, "%s", name);
    profile->notes = &notes;
    profile->title = profile->event = name;
    add(call(EMPTY_STACK, name), 0);
    char *outputs[] = {written_by(svg_write), written_by(page_write)};
    for (size_t i = 0; i < ARRAY_LENGTH(outputs); i++) {
        cr_assert(!strstr(outputs[i], "<b>") && !strstr(outputs[i], "<!--"));
        cr_assert(!strchr(outputs[i], '\xff') && strstr(outputs[i], "\\x0a\\xff"));
        free(outputs[i]);
    }
    notes_free(&notes);
}
