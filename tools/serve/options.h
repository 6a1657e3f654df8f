/* The command line of cst serve. */
#pragma once

#include "cli/options.h"
#include "serve/server.h"

struct serve_options {
    const char *listen, *db, *token_file, *tls_cert, *tls_key, *debuginfod;
    struct string_list shards, symbols;
    struct fleet_rules rules;
    struct server_limits limits;
    uint64_t compact_every_ns;
};

/* With the defaults filled in. Exits after bad usage. */
const struct serve_options *serve_options_parse(int argc, char **argv);
