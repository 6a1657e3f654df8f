/* The experiment's shared state: experiment.c sets it up, experiment_plan.c decides what each
 * request costs, experiment_request.c does that work, experiment_dispatch.c decides which thread
 * does it when, and experiment_truth.c reports it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    ARMS = 2,
    SLICES = 3,
    STAGES = 3,                   /* read, rank, reply */
    LARGEST_MESSAGE_BYTES = 16384 /* fits a socket's buffer, so that no send waits */
};

enum dispatch {
    DISPATCH_THREAD,
    DISPATCH_HANDOFF,
    DISPATCH_LOOP
};

enum kernel {
    KERNEL_PARSE,
    KERNEL_QUERY,
    KERNEL_RANK_A,
    KERNEL_RANK_B,
    KERNEL_RENDER,
    KERNELS
};

struct experiment_options {
    uint64_t duration_ns, requests; /* 0: no such limit */
    uint64_t threads, seed, shift_percent, scale_percent;
    int dispatch;
    const char *table_path, *gate_path;
};

/* What a request will do. It depends only on the options and the id. */
struct plan {
    uint64_t id;
    int arm, slice;
    int rounds; /* how often it goes through the stages: once, unless --scale is given */
    uint64_t steps[KERNELS];
    uint64_t sleep_ns; /* 0, unless it is one of the slow ones */
    size_t pages, blocks, block_bytes, request_bytes, response_bytes;
};

enum cost {
    COST_REQUESTS,
    COST_SLOW_REQUESTS,
    COST_CPU,
    COST_WAIT,
    COST_SLEEP,
    COST_TOUCHED,
    COST_ALLOCATED,
    COST_SENT,
    COST_RECEIVED,
    COSTS
};

/* What was really done. Each thread keeps its own, and they are added up after the run. */
struct ledger {
    uint64_t costs[ARMS][SLICES][COSTS];
    uint64_t kernel_cpu_ns[KERNELS];
};

/* A request in flight. */
struct job {
    struct plan plan;
    int stages_done;
    struct job *next;
};

/* One thread of the server. */
struct server {
    struct experiment *experiment;
    pthread_t thread;
    struct ledger ledger;
    int server_socket, client_socket;
    char *fresh_memory; /* mapped, and from `used_pages` on never touched */
    size_t used_pages;
    char message[LARGEST_MESSAGE_BYTES];
    /* Under the experiment's lock: */
    struct job *first_job, *last_job;
    pthread_cond_t has_work;
};

struct experiment {
    struct experiment_options options;
    struct server *servers;
    uint64_t start_ns, end_ns;
    _Atomic uint64_t last_request_id;
    atomic_int running;
    pthread_mutex_t lock;
    uint64_t jobs_in_flight;
};

extern const char *const arm_names[ARMS], *const slice_names[SLICES];

struct plan plan_request(const struct experiment_options *options, uint64_t id);

void server_open(struct server *server, struct experiment *experiment);
void server_close(struct server *server);
/* Runs the job's next `stages` stages, between one cst_request_begin and its end. */
void server_take_turn(struct server *server, struct job *job, int stages);

/* Serves until the run is over and no request is in flight. */
void dispatch_requests(struct experiment *experiment);

void ledger_add(struct ledger *total, const struct ledger *part);
/* Writes the last members of a JSON object. */
void ledger_write(FILE *output, const struct ledger *ledger, uint64_t process_cpu_ns);
uint64_t ledger_total(const struct ledger *ledger, enum cost cost);
