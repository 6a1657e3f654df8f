/* The flight recorder, fed with one letter at each hundred nanoseconds. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

#include "trace/output/flight.h"

static void write_to(const char *bytes, size_t length, void *file)
{
    fwrite(bytes, 1, length, file);
}

static void add_letters(struct flight *flight, char first, char last)
{
    for (char letter = first; letter <= last; letter++)
        flight_add(flight, letter * 100ULL, letter * 100ULL, &letter, 1);
}

Test(flight, a_stall_inside_another_leaves_a_whole_window_in_order)
{
    char path[] = "/tmp/cst-flight-XXXXXX", content[32] = "";
    struct outfile file;
    struct error error;
    close(mkstemp(path));
    cr_assert_eq(outfile_open(&file, path, OUTFILE_STREAMED, &error), 0);
    struct flight flight = {200, 1 << 20, write_to, .context = file.stream};
    add_letters(&flight, 'a', 'm');
    flight_trigger(&flight, 'l' * 100ULL, 'm' * 100ULL);
    add_letters(&flight, 'n', 'p');
    flight_trigger(&flight, 'e' * 100ULL, 'p' * 100ULL);
    add_letters(&flight, 'q', 'z');
    cr_assert_eq(flight_commit(&flight, &file, &error), 0);
    FILE *sorted = fopen(path, "r");
    cr_assert(sorted);
    cr_expect_str_eq(fgets(content, sizeof content, sorted), "cdefghijklmnop");
    cr_expect_eq(flight.cut_short, 0);
    fclose(sorted);
    unlink(path);
    flight_free(&flight);
}

Test(flight, a_full_memory_cuts_the_window_and_says_so)
{
    struct flight flight = {2000, 200, write_to, .context = tmpfile()};
    add_letters(&flight, 'a', 'z');
    cr_expect_leq(flight.held_bytes, 200);
    flight_trigger(&flight, 'y' * 100ULL, 'z' * 100ULL);
    cr_expect(flight.written > 0 && flight.cut_short == 1);
    fclose(flight.context);
    flight_free(&flight);
}
