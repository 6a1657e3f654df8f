/* Puts a query to a fleet from the command line: to its server, or straight to its SQLite file. */
#pragma once

#include "fleet/query/query.h"

struct remote {
    const char *server;               /* a URL; or else */
    const char *file;                 /* a store */
    const char *token_file, *ca_file; /* for a server; or NULL */
    struct names symbols;             /* directories, for a file */
};

/* What to call it in a result. A URL loses its password. The caller frees it. */
char *remote_name(const struct remote *remote);

/* Of the query it reads `where`, `metric`, `by`, `from` and `to`. The result is fleet_ask's,
 * with all functions unless it is `for_comparison`; a server's has no points and no groups. Its
 * notes also describe its change points. */
struct fleet_result *remote_ask(const struct remote *remote, const struct query *query,
                                bool for_comparison, struct error *error);
