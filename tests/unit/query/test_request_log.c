/* Request logs: their forms, their clocks and their last lines. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "query/request_files/log.h"

/* From 5000 s to 5010 s after boot, which began at 2023-11-14T22:13:20Z. */
static const struct stored_run RUN = {
    .start_ns = 5000 * NS_PER_S, .end_ns = 5010 * NS_PER_S, .start_wall_ns = 1700000000 * NS_PER_S};
static struct request_log log_read;
static struct notes notes;
static struct error error;

static void release(void)
{
    vector_free(&log_read.intervals);
    notes_free(&notes);
}

TestSuite(request_log, .fini = release);

static int load(const char *text, size_t length)
{
    release();
    FILE *stream = fmemopen((void *)text, length, "r");
    int status = request_log_read_stream(&log_read, stream, "r.log", &RUN, &notes, &error);
    fclose(stream);
    return status;
}

Test(request_log, reads_each_form_of_one_line_alike)
{
    static const char *const FORMS[] = {
        "41 5001250000000 5002000000000 7\n",
        "# tid begin end id\n  41\t5001.25   5002  0x7",
        "41,5001250,5002000,\"7\"\r\n",
        "41;5001,25;5.002,0;7\n",
        "41 5001,25 5002,0 7\n",
        "Title\nRequest ID,End (us),Start (us),TID,path\n7,5002000000,5001250000,41,/\n",
        "{\"tid\":41,\"begin\":5001.25,\"end\":5002,\"id\":7}\n",
        "41 1700000001.25 1700000002 7\n",
        "41 1700000001250000000 1700000002000000000 7\n",
        "41,2023-11-14T22:13:21.25Z,2023-11-14 23:43:22+01:30,7\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(FORMS); i++) {
        cr_assert_eq(load(FORMS[i], strlen(FORMS[i])), 0, "form %zu: %s", i, error.message);
        cr_assert_eq(log_read.intervals.count, 1, "form %zu", i);
        const struct logged_interval *read = log_read.intervals.items;
        cr_assert(read->tid == 41 && read->id.low == 7, "form %zu", i);
        cr_assert(read->begin_ns == 5001250000000 && read->end_ns == 5002000000000, "form %zu", i);
        cr_assert_eq(notes.lines.count, i >= 7, "only the wall clock is noted: form %zu", i);
    }
}

Test(request_log, names_the_cause_of_a_refusal)
{
    static const char *const CASES[][2] = {
        {"41 1400 1401 7\n", "seconds of CLOCK_MONOTONIC, the nearest is"},
        {"41 1700003611 1700003612 7\n", "local time"},
        {"140234567890123 5001 5002 7\n", "get_native_id"},
        {"1.23457E+06 5001 5002 7\n", "may have been rounded"},
        {"41 5001 0.2 7\n", "not a duration"},
        {"41 5.001E+12 5.002E+12 7\n", "exponent"},
        {"41 5001 5002 7\n41 5003 soon 8\n", "line 2: 'soon' is no time"},
        {"request_id,arm\n1,A\n", "thread, begin, end and id"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        cr_assert_eq(load(CASES[i][0], strlen(CASES[i][0])), -1, "case %zu", i);
        cr_assert(strstr(error.message, CASES[i][1]), "%s", error.message);
    }
}

Test(request_log, cut_anywhere_gives_only_whole_lines)
{
    struct text text = {0};
    for (uint64_t i = 0; i < 12; i++)
        text_printf(&text, "41 %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", RUN.start_ns + i,
                    RUN.start_ns + i + 1, 1000 + i);
    size_t line_length = text.length / 12;
    for (size_t length = line_length; length <= text.length; length++) {
        cr_assert_eq(load(text.bytes, length), 0, "%zu: %s", length, error.message);
        size_t whole = (length + 1) / line_length;
        cr_assert_eq(log_read.intervals.count, whole, "%zu", length);
        cr_assert_eq(log_read.intervals.items[whole - 1].id.low, 999 + whole);
        cr_assert_eq(notes.lines.count, length > whole * line_length, "%zu", length);
    }
    text_free(&text);
}
