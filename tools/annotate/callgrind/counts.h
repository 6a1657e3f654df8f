/* Reads callgrind's output, as written with --dump-instr=yes --dump-line=no. */
#pragma once

#include <stdio.h>

#include "annotate/reasons/evidence.h"

/* `address` is as objdump shows it for the file `object`, wherever that was loaded. */
typedef void simulated_visitor(void *context, const char *object, uint64_t address,
                               const struct instruction_counts *counts);

/* Visits each line of an instruction's own costs; one instruction may have several. Returns
 * whether the file was whole. */
bool simulation_counts_read(FILE *stream, simulated_visitor *visit, void *context);
