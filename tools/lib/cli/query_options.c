#include "cli/query_options.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/io/outfile.h"
#include "cli/report.h"

int option_selector(const char *argument, void *value, struct error *error)
{
    return selector_parse(value, argument, error);
}

int option_time_spec(const char *argument, void *value, struct error *error)
{
    return time_spec_parse(argument, clock_wall_ns(), value, error);
}

const char *const unit_names[] = {
    [UNIT_SAMPLES] = "samples", [UNIT_MICROSECONDS] = "us", [UNIT_NANOSECONDS] = "ns",
    [UNIT_EVENTS] = "events",   [UNIT_BYTES] = "bytes",
};

static int option_unit(const char *argument, void *value, struct error *error)
{
    for (size_t unit = UNIT_SAMPLES; unit < ARRAY_LENGTH(unit_names); unit++)
        if (strcasecmp(argument, unit_names[unit]) == 0) {
            *(enum weight_unit *)value = (enum weight_unit)unit;
            return 0;
        }
    return error_usage(error, "'%s' is none of samples, us, ns, events and bytes", argument);
}

const struct option_spec *query_options_table(struct query_options *options)
{
    const struct option_spec table[] = {
        {0, "requests", "TABLE", option_strings, &options->request_tables,
         "join a CSV or JSON Lines table of requests: a request_id, and any other columns as "
         "labels; may repeat"},
        {0, "request-log", "FILE", option_strings, &options->request_logs,
         "lines of thread, begin, end and id, from a program that cannot use cst.h; may repeat"},
        {0, "where", "CONDITIONS", option_selector, &options->where,
         "keep only what has these labels: 'experiment=B,latency_ms>100,thread=~work.*'"},
        {0, "from", "TIME", option_time_spec, &options->from,
         "leave out what came before: 1.5s into the recording, now-15m, ISO 8601 or @UNIXTIME"},
        {0, "to", "TIME", option_time_spec, &options->to, "leave out what came after"},
        {0, "metric", "METRIC", option_string, &options->metric,
         "cpu (the default), wait, wall, memory, allocated, network, sent, received, a recorded "
         "event, or a sample type of a pprof file"},
        {0, "unit", "UNIT", option_unit, &options->unit,
         "what the numbers of folded stacks are, if the file does not say: samples (the default), "
         "us, ns, events or bytes. Intervals need samples"},
        {0, "server", "URL", option_string, &options->remote.server,
         "ask a `cst serve`, in place of files; by default about the last 15 minutes"},
        {0, "query", "SELECTOR", option_selector, &options->where,
         "the same as --where: 'cpu_nanoseconds{service=\"edge\",region=~\"eu.*\"}'"},
        {0, "token-file", "FILE", option_string, &options->remote.token_file, "the server's token"},
        {0, "ca-file", "FILE", option_string, &options->remote.ca_file,
         "certificates to trust in place of the system's"},
        {0, "symbols", "DIR", option_strings, &options->symbols,
         "name the addresses in a fleet's database from the files in DIR; may repeat"},
        {0},
    };
    _Static_assert(sizeof table == sizeof options->table, "question_options.table has that size");
    return memcpy(options->table, table, sizeof table);
}

struct query query_options_query(const struct query_options *options,
                                 const struct string_list *inputs)
{
    const struct string_list *read[] = {inputs, &options->request_tables, &options->request_logs};
    for (size_t i = 0; i < ARRAY_LENGTH(read); i++)
        vector_each (path, &read[i]->strings)
            outfile_spare(*path);
    outfile_spare(options->remote.token_file);
    outfile_spare(options->remote.ca_file);
    return (struct query){
        .inputs = names_of_list(inputs),
        .request_tables = names_of_list(&options->request_tables),
        .request_logs = names_of_list(&options->request_logs),
        .where = options->where,
        .from = options->from,
        .to = options->to,
        .metric = options->metric,
        .unit = options->unit,
    };
}

const struct remote *query_options_remote(struct query_options *options, const char *path)
{
    struct remote *remote = &options->remote;
    if (remote->server && path)
        report_usage("give either --server or a file such as '%s'. A selector goes after --query",
                     path);
    if (!remote->server && (remote->token_file || remote->ca_file))
        report_usage("--token-file and --ca-file go with --server");
    remote->file = path && fleet_store_is_sqlite(path) ? path : NULL;
    remote->symbols = names_of_list(&options->symbols);
    if (remote->symbols.count && !remote->file)
        report_usage(
            "--symbols is for a fleet's database. A server has its own: `cst serve --symbols`");
    return remote->server || remote->file ? remote : NULL;
}

void query_options_free(struct query_options *options)
{
    vector_free(&options->symbols.strings);
    vector_free(&options->request_tables.strings);
    vector_free(&options->request_logs.strings);
    selector_free(&options->where);
}
