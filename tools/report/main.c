/* cst report: which requests, threads or intervals used it?
 *
 * A recording keeps every sample with its time and thread, and the times at which each thread
 * worked on each request. So the question can be put afterwards: join the two, label each sample
 * from a table of requests, keep some, and add them up. query/query.h does that; this tool asks
 * and shows the result.
 */
#include <string.h>
#include <sys/stat.h>

#include "base/io/outfile.h"
#include "base/json.h"
#include "cli/query_options.h"
#include "cli/report.h"
#include "query/inputs.h"
#include "query/run.h"
#include "report/annotated.h"
#include "report/events.h"
#include "report/info.h"
#include "report/options.h"
#include "report/outputs.h"

enum {
    LONGEST_EVENTS = 5
};

static struct report_options options;

/* A pipe can be read only once. */
static bool can_read_again(struct names paths)
{
    struct stat status;
    for (size_t i = 0; i < paths.count; i++)
        if (stat(paths.items[i], &status) != 0 || !S_ISREG(status.st_mode))
            return false;
    return true;
}

/* Gives false if that metric was not recorded. */
static bool total_of(struct query query, const char *metric, uint64_t *total)
{
    query.metric = metric;
    query.where.metric = NULL;
    query.by.count = 0;
    query.keeps_time = query.keeps_labels = false;
    struct error unused;
    struct query_result *selected = query_run(&query, &unused);
    if (!selected)
        return false;
    *total = selected->profile->total.weight;
    query_result_free(selected);
    return true;
}

static void add_companions(struct result *result)
{
    const struct query *query = result->query;
    const char *metric = result->selected->metric;
    uint64_t bytes, whole = result->selected->profile->total.weight;
    if (!can_read_again(query->request_tables) || !can_read_again(query->request_logs))
        return;
    if (strcmp(metric, "memory") == 0 && total_of(*query, "allocated", &bytes)) {
        result->companions[0] = (struct companion){"allocated", bytes};
    } else if (strcmp(metric, "network") == 0 && total_of(*query, "sent", &bytes) &&
               bytes <= whole) {
        result->companions[0] = (struct companion){"sent", bytes};
        result->companions[1] = (struct companion){"received", whole - bytes};
    }
}

static int print_result(const struct result *result, const struct event_source *first, FILE *stream,
                        struct error *error)
{
    result_print(result, stream);
    if (result->of_events && events_print_longest(first, LONGEST_EVENTS, stream, error) < 0)
        return -1;
    result_print_caveats(result, stream);
    const struct string_list *names = &options.outputs;
    size_t named = 0;
    vector_each (name, &names->strings)
        if (!outfile_is_stdout(*name))
            fprintf(stream, "%s %s", named++ ? "," : "Wrote", *name);
    fputs(named ? ".\n" : "", stream);
    return 0;
}

static int show(struct result *result, const struct event_source *first, struct outputs *outputs,
                struct error *error)
{
    const struct recording *recording = first->recording;
    if (recording) {
        result->has_waits = recording_stream(recording, STREAM_WAIT);
        result->has_events = recording_stream(recording, STREAM_EVENTS);
        add_companions(result);
    }
    struct profile *profile = result->selected->profile;
    result->heading = recording && recording->run.title ? recording->run.title : profile->title;
    profile->title = report_given_title() ?: profile->title;
    if (!profile->total.weight)
        outfile_keep_backups();
    struct annotated annotated = {0};
    bool failed = annotated_prepare(&annotated, &options, result->selected, error) < 0 ||
                  outputs_write(outputs, result, recording ? &recording->run : NULL, error) < 0;
    annotated_free(&annotated);
    if (failed)
        return -1;
    if (!options.json)
        return print_result(result, first, outputs->uses_stdout ? stderr : stdout, error);
    json_write(result_json(result), stdout);
    return 0;
}

static int check_has_events(const struct event_source *first, struct error *error)
{
    const struct query *query = first->query;
    if (query->inputs.count > 1 || query->request_tables.count || query->request_logs.count)
        return error_usage(
            error, "events are read from one recording, without --requests or --request-log");
    if (!first->recording || !recording_stream(first->recording, STREAM_EVENTS))
        return error_usage(error, "%s has no events. `cst trace -o run.cst` records them",
                           query->inputs.items[0]);
    return 0;
}

/* What a trace recorded is its events, whatever else came along. */
static bool is_about_events(const struct event_source *first)
{
    const struct query *query = first->query;
    const struct recording *recording = first->recording;
    const char *metric = query->where.metric ?: query->metric;
    if (!recording || !recording_stream(recording, STREAM_EVENTS))
        return false;
    if (metric)
        return strcmp(metric, STREAM_EVENTS) == 0;
    return !recording_stream(recording, STREAM_CPU) && query->inputs.count == 1 &&
           !query->request_tables.count && !query->request_logs.count;
}

static int open_outputs(struct outputs *outputs, struct query *query, struct error *error)
{
    if (outputs_open(outputs, &options.outputs, error) < 0)
        return -1;
    if (options.json && outputs->uses_stdout)
        return error_usage(error, "--json and -o - would both write to the standard output");
    query->keeps_time = outputs->needs_time;
    query->keeps_labels = outputs->needs_labels;
    return 0;
}

static int report(struct query *query, const struct event_source *first, struct outputs *outputs,
                  struct error *error)
{
    if (open_outputs(outputs, query, error) < 0)
        return -1;
    struct result result = {
        .query = query, .top = options.top, .of_events = is_about_events(first)};
    struct profile *events = NULL;
    if (!result.of_events) {
        result.selected = query_run(query, error);
    } else if (check_has_events(first, error) == 0 && (events = events_profile(first, error))) {
        struct query timeless = *query; /* events_profile has applied the range */
        timeless.from = timeless.to = (struct time_spec){0};
        result.selected = query_run_on_profile(&timeless, events, error);
    }
    int status = result.selected ? show(&result, first, outputs, error) : -1;
    query_result_free(result.selected);
    profile_free(events);
    return status;
}

/* The fleet has done the selecting. What is left is to group, as for any labelled profile. */
static int show_fleet(const struct query *asked, const struct fleet_result *fleet,
                      struct outputs *outputs, struct error *error)
{
    struct query query = {.inputs = asked->inputs, .keeps_labels = asked->keeps_labels};
    if (fleet->profile->rows.count)
        query.by = asked->by;
    struct result result = {.query = &query, .top = options.top, .fleet = fleet};
    result.selected = query_run_on_profile(&query, fleet->profile, error);
    if (!result.selected)
        return -1;
    result.selected->profile->squared_weights = fleet->profile->squared_weights;
    int status = show(&result, &(struct event_source){0}, outputs, error);
    query_result_free(result.selected);
    return status;
}

static int report_fleet(struct query query, struct error *error)
{
    char *name = remote_name(options.remote);
    query.inputs = (struct names){(const char *const *)&name, 1};
    struct outputs outputs = {0};
    struct fleet_result *fleet = NULL;
    if (open_outputs(&outputs, &query, error) == 0)
        fleet = remote_ask(options.remote, &query, false, error);
    int status = fleet ? show_fleet(&query, fleet, &outputs, error) : -1;
    fleet_result_free(fleet);
    outputs_close(&outputs);
    free(name);
    return status;
}

static int show_info(const char *path, struct error *error)
{
    struct stack_table *table = stack_table_new();
    struct recording *recording = recording_open(path, table, error);
    json_t *info = recording ? info_json(recording, table, path, error) : NULL;
    int status = info ? 0 : -1;
    if (info && options.json) {
        json_write(info, stdout);
    } else if (info) {
        info_print(info, stdout);
        json_decref(info);
    }
    recording_close(recording);
    stack_table_free(table);
    return status;
}

static int list_events(const struct event_source *first, struct error *error)
{
    if (check_has_events(first, error) < 0 || events_list(first, options.json, stdout, error) < 0)
        return -1;
    fflush(stdout);
    report_notes(&first->recording->notes, stderr);
    return 0;
}

/* Its stacks are needed here only for events. For all else, the query reads them. */
static bool open_first(struct event_source *first, const char *path, struct error *error)
{
    first->recording = recording_open(path, NULL, error);
    if (first->recording && (options.events || is_about_events(first))) {
        recording_close(first->recording);
        first->recording = recording_open(path, first->table, error);
    }
    return first->recording != NULL;
}

static int run(struct query *query, struct error *error)
{
    const char *path = query->inputs.items[0];
    if (options.info && !input_is_recording(path))
        return error_usage(error, "--info describes a recording (.cst), and %s is none", path);
    if (options.info)
        return show_info(path, error);
    struct event_source first = {.table = stack_table_new(), .query = query};
    struct outputs outputs = {0};
    int status = -1;
    if (!input_is_recording(path) || open_first(&first, path, error))
        status =
            options.events ? list_events(&first, error) : report(query, &first, &outputs, error);
    outputs_close(&outputs);
    recording_close(first.recording);
    stack_table_free(first.table);
    return status;
}

int main(int argc, char **argv)
{
    report_options_parse(&options, argc, argv);
    struct query query = query_options_query(&options.asked, &options.inputs);
    query.by = names_of_list(&options.by);
    struct error error;
    int status = options.remote ? report_fleet(query, &error) : run(&query, &error);
    if (status == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = error_errno(&error, "cannot write the report");
    report_options_free(&options);
    return status < 0 ? report_error(&error) : 0;
}
