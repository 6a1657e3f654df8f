/* A survey: one run counted, sampled and traced, and kept in a form that can be judged as a whole.
 *
 *     struct survey *survey = session_attach(recorder, &error);
 *     recorder_open, recorder_run, session_finish, ..., recorder_free, session_free
 *
 * Its memory is bounded. Past the limits below, samples are thinned and new threads are left out.
 */
#pragma once

#include "models/count/counts.h"
#include "models/offcpu/waits.h"
#include "models/sample/sampler.h"
#include "models/trace/spans.h"
#include "triage/findings.h"
#include "triage/lanes.h"

enum {
    SESSION_SAMPLES_MAX = 1 << 19,
    SESSION_THREADS_MAX = 1 << 14,
    SESSION_STALLS_MAX = 256,
    SHORT_CLASSES = 4 /* short sleeps are divided among sites by length, like with like */
};

struct timed_stack {
    uint64_t time_ns;
    stack_id stack;
    bool after_sleep; /* the thread had gone to sleep since its previous sample */
};

/* One thread's sleeps of one kind at one stack. */
struct sleep_site {
    stack_id stack;
    enum wait_kind kind;
    bool retries; /* its waits are streaks of short timer sleeps, each taken as one */
    const char *call;
    char file[CALL_FILE_SIZE];
    uint64_t long_ns, long_count; /* exact */
    double glimpsed_ns,
        glimpsed_count; /* of short sleeps: an estimate, from those that were seen */
    double class_ns[SHORT_CLASSES], class_count[SHORT_CLASSES]; /* what the glimpses stand for */
    uint64_t in_request_ns;
    struct episode longest;
    struct party culprit;           /* the waker or holder in the longest; tid 0 if none is known */
    bool longest_open;              /* that one was cut by the start or the end of the run */
    uint64_t stall_ns, stall_count; /* of those that reach SESSION_STALL_NS */
    struct episodes *stalls;        /* the longest of them; NULL if there is none */
};

/* Timer sleeps that follow each other with next to no work between them. */
struct streak {
    uint64_t start_ns, end_ns, on_cpu_ns, sleeps;
    stack_id stack; /* EMPTY_STACK until one of them has been glimpsed */
};

struct surveyed_thread {
    int32_t pid, tid;
    char comm[COMM_SIZE];
    uint64_t born_ns, until_ns; /* it is accounted for between these */
    uint64_t on_cpu_ns, runnable_ns, throttled_ns, longest_runnable_ns;
    uint64_t short_sleep_ns[SHORT_CLASSES], sleeps;
    uint64_t first_delay_ns,
        queue_delay_ns; /* by /proc, which also knows the wait after a wake-up */
    bool slept;
    struct streak streak;
    VECTOR(struct timed_stack) samples;
    VECTOR(struct sleep_site) sites;
    struct lane *lane;
};

/* One long wait. */
struct surveyed_stall {
    int32_t tid;
    uint64_t start_ns, duration_ns;
    enum wait_kind kind;
    bool idle;      /* the thread had nothing to do */
    stack_id stack; /* or EMPTY_STACK */
};

struct session {
    const struct run *run;
    struct stack_table *table;
    struct counts counts;
    const struct profile *profile; /* of CPU time */
    const struct profile *faults;  /* NULL if they could not be sampled */
    bool sees_kernel;
    int32_t main_pid; /* of the command, or the first of -p; else 0 */
    /* -a sees cst too. Its threads are left out, but its time is in the machine's totals. */
    int32_t cst_pid;
    uint64_t cst_cpu_ns;
    double sample_ns; /* the CPU time that each sample in `threads` stands for */
    VECTOR(struct surveyed_thread *) threads;
    struct lanes lanes;
    VECTOR(struct surveyed_stall) stalls; /* the longest; idle ones give way first */
    uint64_t denied_sleeps;               /* whose stacks might not be read */
    uint64_t unclassed_stalls; /* sleeps of SESSION_STALL_NS or more that no rule knows */
    const char *sudo_command;  /* would show the denied stacks; or NULL */

    struct recorder *recorder;
    struct stacks *stacks;
    struct waits *waits;
    struct sampler *cpu_sampler, *fault_sampler;
    struct event_list events;
    struct counters *counters;
    const struct source *marks;
    struct span_tracker spans;
    struct idmap live; /* threads, by id */
    uint64_t samples_seen, samples_kept, downsampling;
};

struct session *session_attach(struct recorder *recorder, struct error *error);
void session_finish(struct session *session);
void session_free(struct session *session);

/* The time that a thread slept at a site: exact for long sleeps, estimated for short ones. */
uint64_t sleep_site_ns(const struct sleep_site *site);
uint64_t sleep_site_count(const struct sleep_site *site);

/* From here on, shared by triage/session.c and triage/session_threads.c. */
#define SESSION_STALL_NS UINT64_C(80000000) /* one sleep this long is a stall by itself */
#define SESSION_LONG_NS UINT64_C(20000000)  /* sleeps from this long on all have their stack */
#define SESSION_TICK_NS UINT64_C(3000000)   /* shorter ones are glimpsed about this often */

struct surveyed_thread *session_thread(struct session *session, int32_t pid, int32_t tid,
                                       uint64_t time_ns);
/* The context of these two is the survey. */
void session_add_sample(const struct sample *sample, void *context);
void session_add_wait(const struct wait *wait, void *context);
void session_end_thread(struct session *session, struct surveyed_thread *thread, uint64_t time_ns);
