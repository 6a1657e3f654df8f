/* The static evidence source: llvm-mca's model of one iteration of each hot loop, along its
 * likeliest path. */
#pragma once

#include "annotate/reasons/evidence.h"

/* Adds to evidence->models. Call it after simulation_run, whose counts choose the path if there
 * are any. `cpu` is a name of LLVM's, or NULL for this machine's. The model that was used goes to
 * `notes`, with what it left out, or why there is none. */
void loop_models_make(const struct listing *listing, struct evidence *evidence, const char *cpu,
                      struct notes *notes);
void loop_models_free(struct evidence *evidence);
