/* A driver for tests: it feeds models a script of records on a given clock, with no kernel.
 *
 *     struct script *script = script_new();
 *     struct stacks *stacks = stacks_new(&script->recorder);
 *     struct waits *waits = waits_attach(&script->recorder, stacks, &options);
 *     script_start(script, stacks);
 *     script_thread(script, SCRIPT_PID, "server");
 *     script_sleep(script, SCRIPT_PID, 300 * NS_PER_MS, "main;handle;read", call);
 *     script_end(script);
 *     waits_finish(waits); ...; script_free(script); waits_free(waits); stacks_free(stacks);
 *
 * Records get the script's present time. As in a live run, sinks see them DISPATCHER_HOLD_NS later.
 * No source is opened. A stack is written root first, as in a folded file; NULL stands for none.
 */
#pragma once

#include "recorder/dispatcher.h"
#include "stacks/stacks.h"

#define SCRIPT_START_NS (1000 * NS_PER_S)

/* The target, and its main thread. Its other threads are SCRIPT_PID + 1 and so on. These are above
 * the kernel's highest id, so a model that asks /proc about them finds nothing. */
enum {
    SCRIPT_PID = 5000000
};

struct script {
    struct recorder recorder;
    struct target_spec spec; /* a command, watched through perf_event */
    struct notes notes;
    uint64_t now_ns;
    /* What the models have added, or NULL. script_start takes the first of each kind. */
    struct source *switches, *offcpu_samples, *cpu_samples, *marks;
    struct source tasks;
    struct stack_table *table;
    struct intern functions;
};

struct script *script_new(void);
/* Call once the models are attached. `stacks` is theirs, or NULL if they have none. */
void script_start(struct script *script, struct stacks *stacks);
/* Moves the clock on. On the way, timers fire when they are due and records are delivered. */
void script_advance(struct script *script, uint64_t duration_ns);
/* Ends the run at the present time, and delivers the rest. */
void script_end(struct script *script);
void script_free(struct script *script);

/* Any record. A `pid` of 0 stands for SCRIPT_PID, and a `time_ns` of 0 for the present. */
void script_emit(struct script *script, struct source *source, struct record record);

/* These take no time. */

/* A thread gets its name. Any but the main thread is also created. */
void script_thread(struct script *script, pid_t tid, const char *name);
void script_exit(struct script *script, pid_t tid);
void script_block(struct script *script, pid_t tid);
void script_preempt(struct script *script, pid_t tid);
void script_resume(struct script *script, pid_t tid);
/* A `call.state` of 0 stands for 'S'. With 'R' and a stack, the thread was found running there. */
void script_offcpu_sample(struct script *script, pid_t tid, const char *stack,
                          struct thread_call call);
void script_wake(struct script *script, pid_t waker_tid, const char *stack, pid_t woken_tid);
void script_cpu_sample(struct script *script, pid_t tid, const char *stack, uint64_t weight_ns);
/* A span or a point has a `name`, and a request an `id`. */
void script_mark(struct script *script, pid_t tid, enum mark_kind kind, const char *name,
                 uint64_t id);

/* These move the clock on by `duration_ns`. */

/* The thread blocks, gets an off-CPU sample halfway, and resumes. */
void script_sleep(struct script *script, pid_t tid, uint64_t duration_ns, const char *stack,
                  struct thread_call call);
/* The thread runs, with a CPU sample at the end of each whole `period_ns`. */
void script_run(struct script *script, pid_t tid, uint64_t duration_ns, const char *stack,
                uint64_t period_ns);
