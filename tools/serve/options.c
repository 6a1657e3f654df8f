#include "serve/options.h"

#include <string.h>

#include "base/clock.h"
#include "cli/report.h"

static struct serve_options options = {
    .listen = "127.0.0.1:4040",
    .limits = {.body_bytes = 16 << 20,
               .unpacked_bytes = 32 << 20,
               .connections = 512,
               .skew_ns = NS_PER_S * 24 * 3600,
               .query_ns = 10 * NS_PER_S,
               .client_ns = 30 * NS_PER_S},
    .compact_every_ns = 30 * NS_PER_S,
};

static int option_urls(const char *argument, void *value, struct error *error)
{
    static struct string_list copies;
    char *rest = xstrdup(argument);
    vector_push(&copies.strings, rest);
    for (char *url; (url = strsep(&rest, ", "));)
        if (*url && option_strings(url, value, error) < 0)
            return -1;
    return ((struct string_list *)value)->strings.count ? 0
                                                        : error_usage(error, "the URL is empty");
}

static int option_ages(const char *argument, void *value, struct error *error)
{
    uint64_t *ages_ns = value;
    char *copy = xstrdup(argument), *rest = copy;
    int result = 0;
    for (unsigned i = 0; i < TIER_COUNT - 1 && result == 0; i++) {
        const char *age = strsep(&rest, ",");
        if (!age || (i == TIER_COUNT - 2 && rest))
            result = error_usage(error, "'%s' is not three ages, such as 2h,1d,30d", argument);
        else if ((result = option_duration(age, &ages_ns[i], error)) == 0 && i &&
                 ages_ns[i] < ages_ns[i - 1])
            result = error_usage(error, "the ages in '%s' must not fall", argument);
    }
    free(copy);
    return result;
}

static const struct option_spec specs[] = {
    {0, "listen", "HOST:PORT", option_string, &options.listen,
     "where to listen (127.0.0.1:4040); port 0 picks a free one"},
    {0, "db", "FILE", option_string, &options.db, "the SQLite file (cst-fleet.db)"},
    {0, "clickhouse", "URL", option_urls, &options.shards,
     "keep the counts in ClickHouse; repeat it, or use commas, for each shard"},
    {0, "symbols", "DIR", option_strings, &options.symbols,
     "name addresses from the programs and debug files in this directory; may repeat"},
    {0, "debuginfod", "URLS", option_string, &options.debuginfod,
     "and from these debuginfod servers (DEBUGINFOD_URLS)"},
    {0, "token-file", "FILE", option_string, &options.token_file,
     "require the token in this file; needed for other users and other machines"},
    {0, "tls-cert", "FILE", option_string, &options.tls_cert,
     "serve HTTPS with this PEM certificate and its chain"},
    {0, "tls-key", "FILE", option_string, &options.tls_key,
     "its private key, unless that is in the same file"},
    {0, "retention", "TIME", option_duration, &options.rules.keep_ns[TIER_COUNT - 1],
     "delete counts at this age (400d)"},
    {0, "tiers", "AGES", option_ages, options.rules.keep_ns,
     "the ages at which buckets widen to 5 minutes, an hour and a day (2h,1d,30d)"},
    {0, "compact-every", "TIME", option_duration, &options.compact_every_ns,
     "how often to look for aged buckets (30s)"},
    {0, "max-body", "SIZE", option_bytes, &options.limits.body_bytes, "of an upload as sent (16M)"},
    {0, "max-unpacked", "SIZE", option_bytes, &options.limits.unpacked_bytes,
     "of an upload once decompressed (32M)"},
    {0, "max-series", "N", option_positive, &options.rules.series_max,
     "distinct sets of labels in the store (200000)"},
    {0, "max-skew", "TIME", option_duration, &options.limits.skew_ns,
     "how far in the future an upload may end (1d)"},
    {0, "max-connections", "N", option_positive, &options.limits.connections, "open at once (512)"},
    {0, "client-timeout", "TIME", option_duration, &options.limits.client_ns,
     "for a client to send its headers, send its body, or read the answer (30s)"},
    {0, "query-timeout", "TIME", option_duration, &options.limits.query_ns, "for one query (10s)"},
    {0},
};

static const struct command command = {
    .name = "serve",
    .summary = "What was the fleet doing? Keeps the profiles that machines send, and answers",
    .description =
        "Takes uploads from `cst agent` and from Pyroscope's clients, and keeps their counts by "
        "time, labels and stack. Its web page, `cst report --server` and `cst diff` ask it about "
        "any range of time. It needs no configuration: it listens on loopback, answers only you "
        "and root, "
        "keeps one SQLite file, and prints its URL. An upload is acknowledged only once it is "
        "stored.",
    .overhead = "None for the programs that are profiled: it only receives what agents send.",
    .takes_no_target = true,
    .options = specs,
    .examples =
        (const struct example[]){
            {"cst serve", "on this machine, at http://127.0.0.1:4040"},
            {"cst serve --db class.db --symbols build/ --retention 30d",
             "name stripped programs, and keep a month"},
            {"cst serve --listen :4040 --token-file token --tls-cert cert.pem --tls-key key.pem",
             "for other machines"},
            {"cst serve --clickhouse http://shard1:8123,http://shard2:8123",
             "one of several servers in front of two shards"},
            {0},
        },
};

const struct serve_options *serve_options_parse(int argc, char **argv)
{
    options.rules = fleet_default_rules;
    options_parse(&command, argc, argv, NULL);
    if (options.db && options.shards.strings.count)
        report_usage("--db and --clickhouse are two stores: give one");
    if (options.tls_key && !options.tls_cert)
        report_usage("--tls-key needs --tls-cert");
    if (options.limits.connections > 100000)
        report_usage("--max-connections is at most 100000, since each has a thread");
    options.db = options.db ?: "cst-fleet.db";
    options.debuginfod = options.debuginfod ?: getenv("DEBUGINFOD_URLS");
    uint64_t *keep_ns = options.rules.keep_ns;
    for (unsigned i = 0; i < TIER_COUNT - 1; i++)
        if (keep_ns[i] > keep_ns[TIER_COUNT - 1])
            keep_ns[i] = keep_ns[TIER_COUNT - 1];
    return &options;
}
