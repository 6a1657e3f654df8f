/* Counts as a table for people, and as CSV. */
#pragma once

#include <stdio.h>

#include "models/count/counts.h"

void counts_table_write(const struct counts *counts, const char *target_name, FILE *stream);
void counts_table_write_interval_heading(FILE *stream);
/* `offset_ns` is the interval's end, counted from the start of the run. */
void counts_table_write_interval(const struct counts *counts, uint64_t offset_ns, FILE *stream);

void counts_csv_write_heading(const char *separator, bool with_time, FILE *stream);
/* Each row begins with `time`, unless that is NULL. */
void counts_csv_write(const struct counts *counts, const char *separator, const char *time,
                      FILE *stream);
