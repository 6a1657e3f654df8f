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

static void add_moment(struct text *line, const char *option, struct moment moment)
{
    if (moment.kind == MOMENT_OFFSET)
        text_printf(line, " %s %.9gs", option, (double)moment.ns / 1e9);
    else if (moment.kind == MOMENT_WALL)
        text_printf(line, " %s @%.3f", option, (double)moment.ns / 1e9);
}

/* The same selection, with other options. */
static void suggest(const struct question *question, const char *options, const char *purpose,
                    FILE *stream)
{
    struct text line = {0}, where = {0};
    add_option(&line, "", question->inputs);
    add_option(&line, " --requests", question->request_tables);
    add_option(&line, " --request-log", question->request_logs);
    if (question->where.conditions.count) {
        struct selector conditions = question->where;
        conditions.metric = NULL;
        selector_write(&conditions, &where);
        add_option(&line, " --where", (struct names){(const char *const[]){where.bytes}, 1});
    }
    if (question->unit)
        text_printf(&line, " --unit %s", unit_names[question->unit]);
    add_moment(&line, "--from", question->from);
    add_moment(&line, "--to", question->to);
    fprintf(stream, "Next: `cst report%s %s` %s.\n", text_string(&line), options, purpose);
    text_free(&where);
    text_free(&line);
}

static void print_next(const struct result *result, FILE *stream)
{
    const struct question *question = result->question;
    const struct answer *answer = result->answer;
    const struct request_totals *requests = &answer->requests;
    bool is_cpu = strcmp(answer->metric, "cpu") == 0;
    bool is_whole = !question->where.conditions.count && !question->by.count;
    if (is_cpu && requests->asleep_ns + requests->runnable_ns > requests->cpu_ns)
        suggest(question, "--metric wait",
                "shows where these requests waited, which was most of their time", stream);
    else if (is_whole && requests->timed)
        suggest(question, "--by latency_class", "sets slow requests beside fast ones", stream);
    else if (result->of_events || (is_whole && result->has_events))
        suggest(question, "--events", "lists the events and stalls", stream);
    else if (is_cpu && result->has_waits && !requests->requests)
        suggest(question, "--metric wait", "shows the time off a CPU, which this leaves out",
                stream);
    else if (is_cpu && question->inputs.count == 1 && !question->by.count && !is_whole &&
             answer->profile->total.weight && !question->keeps_time)
        suggest(question, "-o selection.html", "draws it as a flame graph", stream);
}

void result_print_caveats(const struct result *result, FILE *stream)
{
    const struct profile *profile = result->answer->profile;
    report_notes(&result->answer->notes, stream);
    if (profile->uncounted && profile->total.weight && !result->of_events)
        fputs("No intervals: the input does not say how many samples these weights rest on.\n",
              stream);
    if (profile->rate_hz > 0 && !profile->elapsed && !result->has_waits)
        fputs("Not seen: time spent waiting. `cst sample -o run.cst` records that too.\n", stream);
    print_next(result, stream);
}
