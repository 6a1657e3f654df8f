/* The work of one request: read it, rank, reply. Each cost is booked where it is spent.
 *
 * A thread is also its own client, through a socket pair. It plays that part between requests, so
 * a request's sent and received bytes are only the server's. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "experiment.h"
#include "kernels.h"
#include "platform.h"
#include "run.h"
#include "timing.h"

enum {
    FRESH_PAGES = 256
};

/* A macro, so that a stack goes straight from the caller to the kernel. */
#define RUN_KERNEL(server, plan, kernel, function)                                    \
    do {                                                                              \
        uint64_t before_ns = timing_thread_cpu_ns();                                  \
        function((plan)->id, (plan)->steps[kernel]);                                  \
        (server)->ledger.kernel_cpu_ns[kernel] += timing_thread_cpu_ns() - before_ns; \
    } while (0)

static uint64_t *costs_of(struct server *server, const struct plan *plan)
{
    return server->ledger.costs[plan->arm][plan->slice];
}

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void map_fresh_memory(struct server *server)
{
    size_t bytes = FRESH_PAGES * page_bytes();
    if (server->fresh_memory)
        munmap(server->fresh_memory, bytes);
    server->fresh_memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (server->fresh_memory == MAP_FAILED)
        run_fail("map", "memory", errno);
#ifdef MADV_NOHUGEPAGE
    madvise(server->fresh_memory, bytes, MADV_NOHUGEPAGE); /* one fault for each page */
#endif
    server->used_pages = 0;
}

void server_open(struct server *server, struct experiment *experiment)
{
    int sockets[2], buffer_bytes = 4 * LARGEST_MESSAGE_BYTES;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
        run_fail("open", "a socket pair", errno);
    for (int i = 0; i < 2; i++)
        setsockopt(sockets[i], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    memset(server, 0, sizeof *server);
    server->experiment = experiment;
    server->server_socket = sockets[0];
    server->client_socket = sockets[1];
    pthread_cond_init(&server->has_work, NULL);
    map_fresh_memory(server);
}

void server_close(struct server *server)
{
    close(server->server_socket);
    close(server->client_socket);
    munmap(server->fresh_memory, FRESH_PAGES * page_bytes());
    pthread_cond_destroy(&server->has_work);
}

static void transfer(struct server *server, int socket, size_t bytes, bool sending)
{
    while (bytes) {
        ssize_t done = sending ? send(socket, server->message, bytes, 0)
                               : recv(socket, server->message, bytes, 0);
        if (done > 0)
            bytes -= (size_t)done;
        else if (done == 0 || errno != EINTR)
            run_fail("use", "the socket pair", done ? errno : EPIPE);
    }
}

PROFILED static void client_send(struct server *server, const struct plan *plan)
{
    transfer(server, server->client_socket, plan->request_bytes, true);
}

PROFILED static void client_receive(struct server *server, const struct plan *plan)
{
    transfer(server, server->client_socket, plan->response_bytes, false);
}

PROFILED static void read_request(struct server *server, const struct plan *plan)
{
    transfer(server, server->server_socket, plan->request_bytes, false);
    costs_of(server, plan)[COST_RECEIVED] += plan->request_bytes;
    RUN_KERNEL(server, plan, KERNEL_PARSE, json_parse);
}

/* Allocated, but hardly touched: the allocator hands out the same memory again and again. */
PROFILED static void build_candidates(struct server *server, const struct plan *plan)
{
    for (size_t i = 0; i < plan->blocks; i++) {
        void *block = malloc(plan->block_bytes);
        if (!block)
            run_fail("allocate", "memory", ENOMEM);
        __asm__ volatile("" : : "r"(block) : "memory"); /* or the compiler drops the pair */
        free(block);
        costs_of(server, plan)[COST_ALLOCATED] += plan->block_bytes;
    }
}

/* Touched, but not allocated. */
PROFILED static void fill_cache(struct server *server, const struct plan *plan)
{
    size_t step = page_bytes();
    for (size_t i = 0; i < plan->pages; i++)
        ((volatile char *)server->fresh_memory)[server->used_pages++ * step] = 1;
    costs_of(server, plan)[COST_TOUCHED] += plan->pages * step;
}

PROFILED static void wait_for_backend(struct server *server, const struct plan *plan)
{
    uint64_t start_ns = timing_now_ns();
    while (timing_now_ns() < start_ns + plan->sleep_ns)
        timing_nap(start_ns + plan->sleep_ns);
    costs_of(server, plan)[COST_SLEEP] += timing_now_ns() - start_ns;
}

PROFILED static void rank_results(struct server *server, const struct plan *plan)
{
    RUN_KERNEL(server, plan, KERNEL_QUERY, db_query);
    if (plan->sleep_ns)
        wait_for_backend(server, plan);
    build_candidates(server, plan);
    if (plan->arm == 0)
        RUN_KERNEL(server, plan, KERNEL_RANK_A, rank_by_rules);
    else
        RUN_KERNEL(server, plan, KERNEL_RANK_B, rank_by_model);
    fill_cache(server, plan);
}

PROFILED static void send_response(struct server *server, const struct plan *plan)
{
    RUN_KERNEL(server, plan, KERNEL_RENDER, render_response);
    transfer(server, server->server_socket, plan->response_bytes, true);
    costs_of(server, plan)[COST_SENT] += plan->response_bytes;
}

/* Everything under this function is inside a request, and nothing else is. */
PROFILED static void serve_request(struct server *server, const struct plan *plan, int first,
                                   int stages, uint64_t start_cpu_ns)
{
    static void (*const stage_functions[STAGES])(struct server *, const struct plan *) = {
        read_request, rank_results, send_response};
    uint64_t start_ns = timing_now_ns();
    for (int stage = first; stage < first + stages; stage++)
        stage_functions[stage](server, plan);
    uint64_t cpu_ns = timing_thread_cpu_ns() - start_cpu_ns;
    uint64_t elapsed_ns = timing_now_ns() - start_ns;
    costs_of(server, plan)[COST_CPU] += cpu_ns;
    costs_of(server, plan)[COST_WAIT] += elapsed_ns > cpu_ns ? elapsed_ns - cpu_ns : 0;
}

void server_take_turn(struct server *server, struct job *job, int stages)
{
    const struct plan *plan = &job->plan;
    int first = job->stages_done % STAGES;
    if (job->stages_done == 0) {
        costs_of(server, plan)[COST_REQUESTS]++;
        costs_of(server, plan)[COST_SLOW_REQUESTS] += plan->sleep_ns > 0;
    }
    if (server->used_pages + plan->pages > FRESH_PAGES)
        map_fresh_memory(server);
    if (first == 0)
        client_send(server, plan);
    /* A read of this clock is a system call, which the reading cuts in two. With one read just
     * before each mark, the half that is wrongly counted makes up for the half that is missed. */
    uint64_t start_cpu_ns = timing_thread_cpu_ns();
    cst_request_begin(plan->id);
    serve_request(server, plan, first, stages, start_cpu_ns);
    cst_request_end();
    if (first + stages == STAGES)
        client_receive(server, plan);
    job->stages_done += stages;
}
