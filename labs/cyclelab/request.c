/* One request: parse, verify, query, render. It has two unrelated problems.
 *
 *   - verify_signature takes 40% of the CPU time, in every request.
 *   - A failed query is retried, and the retry waits for a pool that has no connection to give.
 */
#include "kernels.h"
#include "platform.h"
#include "service.h"
#include "timing.h"

enum {
    MEAN_STEPS_PER_PERCENT = 12000, /* makes a request last a few milliseconds */
    REQUESTS_PER_SESSION = 10,
};

struct request {
    struct worker *worker;
    uint64_t id, steps_per_percent;
};

/* Reading the thread's CPU clock takes under a microsecond, and a kernel several hundred. A macro,
 * so that a stack goes straight from the caller to the kernel. */
#define CHARGE(request, function, call)                                                  \
    do {                                                                                 \
        uint64_t before_ns = timing_thread_cpu_ns();                                     \
        call;                                                                            \
        (request)->worker->truth.cpu_ns[function] += timing_thread_cpu_ns() - before_ns; \
    } while (0)

PROFILED static void wait_for_connection(struct request *request, bool spinning)
{
    struct worker *worker = request->worker;
    struct pool *pool = &worker->service->pool;
    struct stall stall = {.tid = worker->tid, .request_id = request->id, .spinning = spinning};
    stall.time_ns = timing_now_ns();
    cst_span_begin("pool_acquire");
    if (spinning) {
        while (!pool_try_acquire(pool))
            CHARGE(request, POOL_SPIN, pool_spin(pool));
    } else {
        pool_acquire(pool);
    }
    cst_span_end();
    stall.duration_ns = timing_now_ns() - stall.time_ns;
    truth_add_stall(&worker->truth, &stall);
}

PROFILED static void retry_query(struct request *request)
{
    struct service *service = request->worker->service;
    const struct service_options *options = &service->options;
    bool spinning = options->stall_mode == STALL_SPIN ||
                    (options->stall_mode == STALL_BOTH && service->failures % 2 == 0);
    cst_mark("query_failed");
    request->worker->truth.retries++;
    pool_suspect(&service->pool, options->fix_pool ? 1 : POOL_CONNECTIONS,
                 options->stall_length_ns);
    if (!pool_try_acquire(&service->pool))
        wait_for_connection(request, spinning);
    CHARGE(request, DB_QUERY, db_query(request->id, 25 * request->steps_per_percent));
    pool_release(&service->pool, 1);
    failures_schedule(service, timing_now_ns());
}

PROFILED void handle_request(struct worker *worker, uint64_t id)
{
    struct service *service = worker->service;
    /* Sizes vary from half the mean to one and a half, so no sampling rate falls into step. */
    uint64_t steps =
        MEAN_STEPS_PER_PERCENT / 2 + service_random(service, id) % MEAN_STEPS_PER_PERCENT;
    struct request request = {worker, id, steps};
    /* The fix: verify a session's first request, and trust the rest. */
    bool verify = !service->options.fix_hot_path || id % REQUESTS_PER_SESSION == 1;

    uint64_t start_ns = timing_now_ns();
    cst_request_begin(id);
    CHARGE(&request, JSON_PARSE, json_parse(id, 20 * steps));
    if (verify)
        CHARGE(&request, VERIFY_SIGNATURE, verify_signature(id, 40 * steps));
    CHARGE(&request, DB_QUERY, db_query(id, 25 * steps));
    if (failures_claim(service))
        retry_query(&request);
    CHARGE(&request, RENDER_RESPONSE, render_response(id, 15 * steps));
    cst_request_end();
    truth_add_request(&worker->truth, timing_now_ns() - start_ns);
}
