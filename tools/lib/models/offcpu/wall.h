/* A profile of elapsed time: where threads waited and, if asked, where they ran.
 *
 *     struct wall *wall = wall_new(recorder, stacks, &sampler_options or NULL, &error);
 *     ... recorder_open, recorder_run ...
 *     struct profile *profile = wall_finish(wall);
 */
#pragma once

#include "models/offcpu/waits.h"
#include "models/sample/sampler.h"

struct wall;

/* With NULL for `running`, time on a CPU is left out. Its event is always the CPU clock. */
struct wall *wall_new(struct recorder *recorder, struct stacks *stacks,
                      const struct sampler_options *running, struct error *error);
/* Frees its profile too. The recorder must have been freed. */
void wall_free(struct wall *wall);

/* Its two parts, for other listeners. The sampler is NULL if time on a CPU is left out. */
struct sampler *wall_sampler(const struct wall *wall);
struct waits *wall_waits(const struct wall *wall);

/* The profile so far. */
struct profile *wall_profile(struct wall *wall);
/* After the run: books the rest, names the frames, and adds notes on what was estimated or lost. */
struct profile *wall_finish(struct wall *wall);
