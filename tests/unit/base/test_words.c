/* What users type and read: durations, suggestions and error messages. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/memory.h"
#include "base/suggest.h"

static uint64_t parsed_ns(const char *string)
{
    struct error error;
    uint64_t duration_ns;
    cr_assert_eq(duration_parse(string, NS_PER_S, &duration_ns, &error), 0, "%s", string);
    return duration_ns;
}

Test(duration, reads_each_unit)
{
    cr_expect_eq(parsed_ns("250us"), 250000);
    cr_expect_eq(parsed_ns("200ms"), 200000000);
    cr_expect_eq(parsed_ns("1.5s"), 1500000000);
    cr_expect_eq(parsed_ns(".29"), 290000000);
    cr_expect_eq(parsed_ns("5m"), parsed_ns("300"));
    cr_expect_eq(parsed_ns("2h"), parsed_ns("7200"));
    cr_expect_eq(parsed_ns("1d"), parsed_ns("86400"));
}

Test(duration, refuses_anything_else_by_name)
{
    const char *bad[] = {"",    "ms",  ".",     "-1s", "+1",  " 1",   "1e3",       "0x10",
                         "inf", "nan", "1.2.3", "5M",  "1,5", "1m3s", "999999999d"};
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        struct error error;
        uint64_t duration_ns;
        cr_assert_eq(duration_parse(bad[i], NS_PER_S, &duration_ns, &error), -1, "%s", bad[i]);
        cr_expect(error.kind == ERROR_USAGE && strstr(error.message, bad[i]));
    }
}

Test(duration, text_reads_back_to_within_its_rounding)
{
    for (uint64_t ns = 1; ns < 86400 * NS_PER_S; ns += ns / 7 + 1) {
        uint64_t back_ns = parsed_ns(duration_text(ns).text);
        cr_expect(back_ns >= ns - ns / 20 && back_ns <= ns + ns / 20, "%s", duration_text(ns).text);
    }
    cr_expect(strcmp(duration_text(500200000).text, "500.2 ms") == 0);
}

Test(duration, text_that_rounds_up_takes_the_next_unit)
{
    cr_expect(strcmp(duration_text(999949).text, "999.9 us") == 0);
    cr_expect(strcmp(duration_text(999999).text, "1.0 ms") == 0);
    cr_expect(strcmp(duration_text(999999999).text, "1.00 s") == 0);
}

static void expect_suggestion(const char *typed, const char *sentence)
{
    const char *known[] = {"cycles", "cycles", "ref-cycles", "page-faults", "instructions",
                           "cpu0",   "cpu1",   "cpu2",       "cpu3"};
    struct suggestions near = {.typed = typed};
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        suggestions_consider(&near, known[i], known[i]);
    cr_expect_str_eq(suggestions_sentence(&near), sentence, "%s gave '%s'", typed, near.sentence);
}

Test(suggestions, offer_the_nearest_names_once)
{
    expect_suggestion("cylces", " Did you mean 'cycles'?");
    expect_suggestion("PAGE_FAULTS", " Did you mean 'page-faults'?");
    expect_suggestion("instr", " Did you mean 'instructions'?");
    expect_suggestion("cpu", " Did you mean 'cpu0', 'cpu1' or 'cpu2'?");
}

Test(suggestions, offer_nothing_far_off)
{
    char *very_long = xasprintf("%1000s", "cycles");
    expect_suggestion("bananas", "");
    expect_suggestion("", "");
    expect_suggestion(very_long, "");
    free(very_long);
}

Test(error, wraps_its_own_message_and_keeps_the_cause)
{
    struct error error;
    errno = ENOENT;
    cr_expect_eq(error_errno(&error, "cannot read %s", "x"), -1);
    error_set(&error, error.code, "no symbols: %s", error.message);
    cr_expect_str_eq(error.message, "no symbols: cannot read x: No such file or directory");
    cr_expect_eq(error.code, ENOENT);
}

Test(file, fields_are_found_only_at_the_start_of_a_line)
{
    const char *status = "nonvoluntary:\t3\n\nvoluntary:\t41\n";
    uint64_t value = 0;
    cr_expect(file_field(status, "voluntary:", &value) && value == 41);
    cr_expect_not(file_field(status, "absent:", &value));
    cr_expect(!file_read("/proc/%d/status", -1) && errno == ENOENT);
}
