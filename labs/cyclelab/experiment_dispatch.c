/* Which thread works on which request when. There are three kinds of server:
 *
 *   thread   a thread serves one request from start to end
 *   handoff  after each stage, the request goes to the queue of the next thread
 *   loop     after each stage, it goes to the back of the same thread's queue: an event loop
 */
#include <stdlib.h>

#include "experiment.h"
#include "platform.h"
#include "run.h"
#include "timing.h"

enum {
    JOBS_PER_THREAD = 4
};

/* False once the run is over. Ids count from 1 without gaps, and there is always a first. */
static bool start_job(struct experiment *experiment, struct job *job)
{
    const struct experiment_options *options = &experiment->options;
    if (experiment->last_request_id && (timing_now_ns() >= experiment->end_ns || run_interrupted()))
        return false;
    uint64_t id = ++experiment->last_request_id;
    if (options->requests && id > options->requests)
        return false;
    *job = (struct job){.plan = plan_request(options, id)};
    return true;
}

static bool job_is_done(const struct job *job)
{
    return job->stages_done == job->plan.rounds * STAGES;
}

static void serve_whole_requests(struct server *server)
{
    struct job job;
    while (start_job(server->experiment, &job))
        while (!job_is_done(&job))
            server_take_turn(server, &job, STAGES);
}

static void enqueue(struct server *server, struct job *job)
{
    job->next = NULL;
    *(server->first_job ? &server->last_job->next : &server->first_job) = job;
    server->last_job = job;
    pthread_cond_signal(&server->has_work);
}

/* With the lock held. NULL when all requests are done. */
static struct job *dequeue(struct server *server)
{
    struct experiment *experiment = server->experiment;
    while (!server->first_job && experiment->jobs_in_flight)
        pthread_cond_wait(&server->has_work, &experiment->lock);
    struct job *job = server->first_job;
    if (job)
        server->first_job = job->next;
    return job;
}

static void serve_in_stages(struct server *server)
{
    struct experiment *experiment = server->experiment;
    uint64_t threads = experiment->options.threads;
    struct server *next = server;
    if (experiment->options.dispatch == DISPATCH_HANDOFF)
        next = &experiment->servers[(uint64_t)(server - experiment->servers + 1) % threads];

    pthread_mutex_lock(&experiment->lock);
    for (struct job *job; (job = dequeue(server));) {
        pthread_mutex_unlock(&experiment->lock);
        server_take_turn(server, job, 1);
        bool goes_on = !job_is_done(job) || start_job(experiment, job);
        pthread_mutex_lock(&experiment->lock);
        if (goes_on)
            enqueue(next, job);
        else
            experiment->jobs_in_flight--;
    }
    for (uint64_t i = 0; i < threads; i++)
        pthread_cond_signal(&experiment->servers[i].has_work);
    pthread_mutex_unlock(&experiment->lock);
}

PROFILED static void *experiment_worker(void *argument)
{
    struct server *server = argument;
    platform_name_thread("worker");
    if (server->experiment->options.dispatch == DISPATCH_THREAD)
        serve_whole_requests(server);
    else
        serve_in_stages(server);
    server->experiment->running--;
    return NULL;
}

void dispatch_requests(struct experiment *experiment)
{
    uint64_t threads = experiment->options.threads;
    uint64_t job_count =
        experiment->options.dispatch == DISPATCH_THREAD ? 0 : threads * JOBS_PER_THREAD;
    struct job *jobs = run_resize(NULL, job_count, sizeof *jobs);
    pthread_mutex_init(&experiment->lock, NULL);
    for (uint64_t i = 0; i < job_count && start_job(experiment, &jobs[i]); i++) {
        enqueue(&experiment->servers[i % threads], &jobs[i]);
        experiment->jobs_in_flight++;
    }
    experiment->running = (int)threads;
    for (uint64_t i = 0; i < threads; i++)
        experiment->servers[i].thread =
            run_start_thread(experiment_worker, &experiment->servers[i]);
    run_wait_for(&experiment->running);
    for (uint64_t i = 0; i < threads; i++)
        pthread_join(experiment->servers[i].thread, NULL);
    pthread_mutex_destroy(&experiment->lock);
    free(jobs);
}
