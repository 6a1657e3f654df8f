/* Turns the raw stack of a record into a stack id, and later gives the frames their names.
 *
 * One of these serves every model on a recorder. It follows what the target maps, so that each
 * address is looked up in the map of its own time.
 */
#pragma once

#include "profile/stack_table.h"
#include "recorder/recorder.h"
#include "stacks/unwind/unwinder.h"

struct stacks;

/* Adds a sink to the recorder, so create it before the sinks that use it. */
struct stacks *stacks_new(struct recorder *recorder);
/* For records that were made on `machine`, and are read from a file. No runtime is read, since the
 * processes are gone. The stacks go into `table`, which stays the caller's. */
struct stacks *stacks_new_recorded(struct recorder *recorder,
                                   const struct recorded_machine *machine,
                                   struct stack_table *table);
/* Frees the table of a live run too. */
void stacks_free(struct stacks *stacks);
struct stack_table *stacks_table(const struct stacks *stacks);

/* The stack of the RECORD_SAMPLE, RECORD_SNAPSHOT or RECORD_WAKE being delivered. If its root could
 * not be reached, the first frame is "[truncated]", and `*end` says why. `end` may be NULL. */
stack_id stacks_intern(struct stacks *stacks, const struct record *record, enum unwind_end *end);
/* Right after that: the lock of a language runtime for which that thread waits, if there is one. */
struct runtime_lock stacks_runtime_lock(const struct stacks *stacks);
/* The runtimes that a process has open, or NULL. They last until the next record is delivered. */
const struct runtimes *stacks_runtimes(struct stacks *stacks, int32_t pid);

/* Visits the parked tasks of a process (runtimes/parked.h) as they are now, without their stacks.
 * False at once if its runtime has no such tasks, and also if they cannot be read. */
bool stacks_each_parked(struct stacks *stacks, int32_t pid, parked_visitor *visit, void *context);
/* The stack of one of them, from the visitor or later. False if it has run since it was visited. */
bool stacks_intern_parked(struct stacks *stacks, int32_t pid, const struct parked_task *task,
                          stack_id *stack);

/* Before the run, for a tool that studies machine code: no language's functions are added. */
void stacks_leave_out_runtimes(struct stacks *stacks);

/* Says that stacks will be named during the run. Nearly every stack goes through the C library, so
 * its names are then loaded as soon as it is mapped, and do not hold the run loop up later. */
void stacks_expect_symbolization(struct stacks *stacks);
/* Says that only stacks that were given to stacks_name will be shown. The kernel takes a twentieth
 * of a second to list its names, so they are then read only if such a stack needs them. */
void stacks_name_kernel_on_demand(struct stacks *stacks, bool on_demand);
/* Names the frames of one stack, for output during the run. While it waits for names the sources
 * are drained, so early sinks may be called. */
void stacks_name(struct stacks *stacks, stack_id stack);
/* The same, but waits for no names other than the C library's: some frames may stay unnamed. */
void stacks_name_promptly(struct stacks *stacks, stack_id stack);
/* Spends about `budget_ns` on frames that have no name yet, and never waits for names to load. */
void stacks_name_some(struct stacks *stacks, uint64_t budget_ns);
/* Call once the run is over. Names from JIT maps and debuginfod replace those given earlier. Also
 * adds the notes on names that could not be found. */
void stacks_name_all(struct stacks *stacks);

/* For a run without an end, in place of all the naming above. */

/* Before the run: no debug information is ever loaded, and no thread started. With `kernel`
 * its names are read now, since that would hold the run loop up. */
void stacks_stay_light(struct stacks *stacks, bool kernel);
/* The frame's function, as brief_names.h finds it, or NULL. The caller frees it. */
char *stacks_brief_name(struct stacks *stacks, frame_id frame);
/* The module of the program that a process runs; false for a kernel thread or an unknown one. */
bool stacks_program(struct stacks *stacks, int32_t pid, uint32_t *module);
/* Empties the table, which makes every id void, and closes the files that no process maps. */
void stacks_renew(struct stacks *stacks);
