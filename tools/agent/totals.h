/* What became of a run's samples. */
#pragma once

#include <stdio.h>

#include "agent/agent.h"

struct totals {
    struct agent_totals taken;
    struct exporter_totals fate;
};

void totals_print(const struct totals *totals, FILE *stream);
/* The command that shows what is in the database. */
void totals_print_next(const char *database, FILE *stream);
void totals_write_json(const struct totals *totals, const struct notes *notes, FILE *stream);
