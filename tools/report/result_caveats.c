/* The end of a report: what it cannot tell, and what to ask next. */
#include <string.h>

#include "cli/query_options.h"
#include "cli/report.h"
#include "report/result.h"

static void add_option(struct text *line, const char *option, struct names values)
{
    for (size_t i = 0; i < values.count; i++) {
        text_printf(line, "%s ", option);
        text_add_shell_word(line, values.items[i]);
    }
}

static void add_time_spec(struct text *line, const char *option, struct time_spec spec)
{
    if (spec.kind == TIME_SPEC_OFFSET)
        text_printf(line, " %s %.9gs", option, (double)spec.ns / 1e9);
    else if (spec.kind == TIME_SPEC_WALL)
        text_printf(line, " %s @%.3f", option, (double)spec.ns / 1e9);
}

/* The same selection, with other options. */
static void suggest(const struct query *query, const char *options, const char *purpose,
                    FILE *stream)
{
    struct text line = {0}, where = {0};
    add_option(&line, "", query->inputs);
    add_option(&line, " --requests", query->request_tables);
    add_option(&line, " --request-log", query->request_logs);
    if (query->where.conditions.count) {
        struct selector conditions = query->where;
        conditions.metric = NULL;
        selector_write(&conditions, &where);
        add_option(&line, " --where", (struct names){(const char *const[]){where.bytes}, 1});
    }
    if (query->unit)
        text_printf(&line, " --unit %s", unit_names[query->unit]);
    add_time_spec(&line, "--from", query->from);
    add_time_spec(&line, "--to", query->to);
    fprintf(stream, "Next: `cst report%s %s` %s.\n", text_string(&line), options, purpose);
    text_free(&where);
    text_free(&line);
}

static void print_next(const struct result *result, FILE *stream)
{
    const struct query *query = result->query;
    const struct query_result *selected = result->selected;
    const struct request_totals *requests = &selected->requests;
    bool is_cpu = strcmp(selected->metric, "cpu") == 0;
    bool is_whole = !query->where.conditions.count && !query->by.count;
    if (is_cpu && requests->asleep_ns + requests->runnable_ns > requests->cpu_ns)
        suggest(query, "--metric wait",
                "shows where these requests waited, which was most of their time", stream);
    else if (is_whole && requests->timed)
        suggest(query, "--by latency_class", "sets slow requests beside fast ones", stream);
    else if (result->of_events || (is_whole && result->has_events))
        suggest(query, "--events", "lists the events and stalls", stream);
    else if (is_cpu && result->has_waits && !requests->requests)
        suggest(query, "--metric wait", "shows the time off a CPU, which this leaves out", stream);
    else if (is_cpu && query->inputs.count == 1 && !query->by.count && !is_whole &&
             selected->profile->total.weight && !query->keeps_time)
        suggest(query, "-o selection.html", "draws it as a flame graph", stream);
}

void result_print_caveats(const struct result *result, FILE *stream)
{
    const struct profile *profile = result->selected->profile;
    report_notes(&result->selected->notes, stream);
    if (profile->uncounted && profile->total.weight && !result->of_events)
        fputs("No intervals: the input does not say how many samples these weights rest on.\n",
              stream);
    if (profile->rate_hz > 0 && !profile->elapsed && !result->has_waits)
        fputs("Not seen: time spent waiting. `cst sample -o run.cst` records that too.\n", stream);
    print_next(result, stream);
}
