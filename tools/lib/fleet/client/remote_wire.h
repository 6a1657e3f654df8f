/* A fleet's result on its way from a server to `cst report` or `cst diff`.
 *
 * It is a line of JSON, and then the profile as pprof. The JSON has what pprof has no place for,
 * such as change points and the spread over time, so that the tools say what the server's page
 * says. */
#pragma once

#include <stdio.h>

#include "fleet/query/query.h"

/* Values of `format` in /api/profile. The number is the version. */
#define REMOTE_FORMAT_REPORT "cst-report-1"
#define REMOTE_FORMAT_DIFF "cst-diff-1"
#define REMOTE_LABEL_ROW "__row__"

/* Sets the fields that ask for what those tools need. */
void remote_shape_query(struct fleet_query *query, bool for_comparison);

int remote_pack(const struct fleet_result *result, FILE *stream, struct error *error);
/* Nothing in the message is trusted. The result has no points and no groups. */
struct fleet_result *remote_unpack(const struct text *message, struct error *error);
