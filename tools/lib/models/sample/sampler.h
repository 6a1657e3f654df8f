/* The sampling model on a recorder: every so often, note the stack of whatever is running.
 *
 * A sampler adds up the stacks of one source's samples in a profile. It also keeps account of what
 * the profile cannot show: lost samples, truncated stacks and unsampled time.
 *
 * tools/sample/main.c goes through the steps one by one. A program that samples among other things
 * calls sampler_new, runs the recorder, and calls sampler_finish.
 */
#pragma once

#include "models/sample/plan.h"
#include "stacks/stacks.h"

struct sampler;

/* For `source`, which was added as `plan` says. The sampler takes over the plan's events. */
struct sampler *sampler_for_source(struct recorder *recorder, struct stacks *stacks,
                                   const struct sample_plan *plan, struct source *source);
/* Adds one RECORD_SAMPLE of that source, whose stack was unwound as far as `end` says. */
void sampler_add(struct sampler *sampler, const struct record *record, stack_id stack,
                 enum unwind_end end);
/* All steps in one: makes the plan, adds the source, and unwinds and adds each of its samples. */
struct sampler *sampler_new(struct recorder *recorder, struct stacks *stacks,
                            const struct sampler_options *options, struct error *error);
/* Frees its profile too. The recorder must have been closed. */
void sampler_free(struct sampler *sampler);

/* One more that sees each sample, as `on_sample` does. */
void sampler_add_listener(struct sampler *sampler, void (*listener)(const struct sample *, void *),
                          void *context);
const struct event *sampler_event(const struct sampler *sampler);
/* The source of its samples, gaps and losses. */
const struct source *sampler_source(const struct sampler *sampler);
/* During the run, for sampling in windows: no samples are taken while it is paused. */
void sampler_pause(struct sampler *sampler, bool paused);

/* The profile so far, without names. */
struct profile *sampler_profile(struct sampler *sampler);
/* After the run: symbolizes the frames, and adds notes on what the profile cannot show. */
struct profile *sampler_finish(struct sampler *sampler);
