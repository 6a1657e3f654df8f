/* The report for people: what was selected, where it went, and how much of it joined. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "cli/report.h"
#include "fleet/query/notes.h"
#include "profile/places.h"
#include "profile/summary.h"
#include "report/result.h"
#include "report/table.h"

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static void print_headline(const struct result *result, FILE *stream)
{
    const struct profile *profile = result->selected->profile;
    struct text line = {0};
    size_t others = result->query->inputs.count - 1;
    text_add(&line, result->heading);
    if (others)
        text_printf(&line, " and %zu more", others);
    text_add(&line, ": ");
    summary_headline(profile, &line);
    for (size_t i = 0; i < ARRAY_LENGTH(result->companions) && result->companions[i].metric; i++)
        text_printf(&line, "%s %s %s", i ? "," : ";", bytes_text(result->companions[i].bytes).text,
                    result->companions[i].metric);
    report_print_safely(line.bytes, stream);
    fputc('\n', stream);
    text_free(&line);
}

static void print_selection(const struct result *result, FILE *stream)
{
    const struct query_result *selected = result->selected;
    if (result->fleet)
        fprintf(stream, "From %s to %s.\n", fleet_time_text(result->fleet->from_ns).text,
                fleet_time_text(result->fleet->to_ns).text);
    if (!result->query->where.conditions.count)
        return;
    struct text where = {0};
    selector_write(&result->query->where, &where);
    fputs("Selected ", stream);
    report_print_safely(where.bytes, stream);
    text_free(&where);
    double part = (double)selected->profile->total.weight,
           whole = (double)selected->unfiltered.weight;
    fprintf(stream, ": %s of %s (%.1f%%)", profile_weight_text(selected->profile, part).text,
            profile_weight_text(selected->profile, whole).text, percent(part, whole));
    if (selected->join.attempted)
        fprintf(stream, ", and %s of %s requests", with_commas(selected->requests.requests).text,
                with_commas(selected->join.requests).text);
    fputs(".\n", stream);
}

static void print_functions(const struct result *result, FILE *stream)
{
    const struct profile *profile = result->selected->profile;
    if (!profile->total.weight) {
        fprintf(stream, "  %s\n",
                result->query->where.conditions.count
                    ? "Nothing of this metric fell in the selection."
                    : "There is nothing of this metric.");
    } else if (profile->elapsed && !profile->uncounted) {
        places_print(profile, result->top, stream);
    } else if (result->fleet) {
        functions_print(&result->fleet->functions, result->top, stream);
    } else {
        struct function_list functions = functions_of(profile);
        functions_print(&functions, result->top, stream);
        vector_free(&functions.rows);
    }
}

static void print_join(const struct query_result *selected, FILE *stream)
{
    const struct join_totals *join = &selected->join;
    const struct {
        struct amount amount;
        const char *words;
    } rest[] = {
        {join->outside, "in no request"},
        {join->uncertain, "where marks were lost or a request had no end"},
        {join->not_in_table, "in requests that no table lists"},
        {join->ambiguous, "in requests that a table lists twice"},
    };
    double whole = (double)join_whole(join).weight;
    if (whole > 0)
        fprintf(stream, "Joined: %.1f%% of %s fell in %s request%s",
                percent((double)join->joined.weight, whole),
                profile_weight_text(selected->profile, whole).text,
                with_commas(join->requests_in_table ?: join->requests).text,
                plural(join->requests_in_table ?: join->requests));
    else
        fprintf(stream, "Joined: nothing, in %s request%s", with_commas(join->requests).text,
                plural(join->requests));
    for (size_t i = 0; i < ARRAY_LENGTH(rest); i++)
        if (rest[i].amount.weight)
            fprintf(stream, "; %.1f%% %s", percent((double)rest[i].amount.weight, whole),
                    rest[i].words);
    fputs(".\n", stream);
}

static void print_request_time(const struct request_totals *totals, FILE *stream)
{
    const struct {
        double ns;
        const char *words;
    } parts[] = {
        {totals->cpu_ns, "on a CPU (sampled)"},
        {totals->asleep_ns, "asleep"},
        {totals->runnable_ns, "waiting for a CPU"},
        {totals->parked_ns, "between threads, or set aside by an event loop"},
    };
    fprintf(stream, "%s request%s", with_commas(totals->requests).text, plural(totals->requests));
    if (totals->timed)
        fprintf(stream, " of %s on average (median %s, 99th percentile %s)",
                duration_text((uint64_t)totals->latency_mean_ns).text,
                duration_text((uint64_t)totals->latency_median_ns).text,
                duration_text((uint64_t)totals->latency_p99_ns).text);
    fputs(". Each spent:\n", stream);
    struct table table = {0};
    double whole = 0; /* NAN unless every part was measured */
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        whole += parts[i].ns;
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        double each_ns = parts[i].ns / (double)totals->requests;
        table_add(&table, RIGHT, "%s",
                  isnan(each_ns) ? "not measured" : duration_text((uint64_t)each_ns).text);
        if (whole > 0)
            table_add(&table, RIGHT, "%.1f%%", percent(parts[i].ns, whole));
        table_add(&table, LEFT, "%s", parts[i].words);
        table_end_row(&table);
    }
    table_print(&table, stream);
}

void result_print(const struct result *result, FILE *stream)
{
    const struct query_result *selected = result->selected;
    print_headline(result, stream);
    print_selection(result, stream);
    fputc('\n', stream);
    if (selected->groups.count) {
        result_print_groups(result, stream);
        fputc('\n', stream);
    }
    print_functions(result, stream);
    fputc('\n', stream);
    if (selected->requests.requests) {
        print_request_time(&selected->requests, stream);
        fputc('\n', stream);
    }
    if (selected->join.attempted)
        print_join(selected, stream);
}
