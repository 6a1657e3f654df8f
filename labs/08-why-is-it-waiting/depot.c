/* lab-depot: the exercise. Diagnose it from outside; this source does not know who is to blame,
 * since the seed deals out the threads' names and the functions in which they wait.
 *
 * There are two lines of three threads. In each, the last thread waits for a lock that the middle
 * one holds, which waits for a lock that the first holds, which sleeps. */
#include <stdio.h>
#include <string.h>

#include "waiting.h"

#define USAGE "usage: lab-depot SEED [--ledger], with a SEED from 1 to 1000000"

enum {
    LINES = 2,
    LENGTH = 3,
    THREADS = LINES * LENGTH,
    STEPS = 8
};

static int rounds = 4;

/* Waits for the lock if there is one, and otherwise for the time. */
typedef void step_function(pthread_mutex_t *lock, uint64_t duration_ns);

#define STEP(name)                                                           \
    KEEP_APART static void name(pthread_mutex_t *lock, uint64_t duration_ns) \
    {                                                                        \
        if (lock)                                                            \
            pthread_mutex_lock(lock);                                        \
        else                                                                 \
            sleep_ns(duration_ns);                                           \
        last_step = __func__;                                                \
    }

static _Thread_local const char *last_step;

STEP(check_stock)
STEP(fetch_rates)
STEP(print_label)
STEP(plan_route)
STEP(send_invoice)
STEP(sync_catalog)
STEP(weigh_parcel)
STEP(book_courier)

static step_function *const steps[STEPS] = {check_stock,  fetch_rates,  print_label,  plan_route,
                                            send_invoice, sync_catalog, weigh_parcel, book_courier};
static const char *const names[THREADS - 1] = {"audit", "billing", "export", "picker", "reports"};

struct worker {
    const char *name;
    pthread_mutex_t lock;
    sem_t turn;
    struct worker *ahead, *behind;
    step_function *work, *rest;
    uint64_t work_ns, rest_ns;
    const char *worked_in, *rested_in; /* for the ledger */
};

KEEP_APART static void *work(void *argument)
{
    struct worker *self = argument;
    for (int round = 0; round < rounds; round++) {
        while (self->ahead && sem_trywait(&self->turn) != 0)
            sleep_ns(5 * MS);
        pthread_mutex_lock(&self->lock);
        if (self->behind)
            sem_post(&self->behind->turn);
        self->work(self->ahead ? &self->ahead->lock : NULL, self->work_ns);
        self->worked_in = last_step;
        if (self->ahead)
            pthread_mutex_unlock(&self->ahead->lock);
        pthread_mutex_unlock(&self->lock);
        if (!self->ahead) {
            self->rest(NULL, self->rest_ns);
            self->rested_in = last_step;
        }
    }
    return NULL;
}

static void shuffle(int *order, int count, unsigned short state[3])
{
    for (int i = 0; i < count; i++) {
        int other = (int)(erand48(state) * (i + 1));
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

static void deal(struct worker *workers, long seed)
{
    unsigned short state[3] = {(unsigned short)seed, (unsigned short)(seed >> 16), 0};
    int name_order[THREADS - 1], step_order[STEPS], next_name = 0, next_step = 0;
    shuffle(name_order, THREADS - 1, state);
    shuffle(step_order, STEPS, state);
    for (int i = 0; i < THREADS; i++) {
        struct worker *worker = &workers[i];
        worker->name = i == LENGTH - 1 ? "orders" : names[name_order[next_name++]];
        worker->ahead = i % LENGTH > 0 ? worker - 1 : NULL;
        worker->behind = i % LENGTH < LENGTH - 1 ? worker + 1 : NULL;
        worker->work = steps[step_order[next_step++]];
        worker->rest = worker->ahead ? NULL : steps[step_order[next_step++]];
        worker->work_ns = (i < LENGTH ? 240 : 400) * MS;
        worker->rest_ns = (i < LENGTH ? 260 : 100) * MS;
        pthread_mutex_init(&worker->lock, NULL);
        sem_init(&worker->turn, 0, 0);
    }
}

/* What each thread did, for the checker. An empty string means none. */
static void print_ledger(const struct worker *workers)
{
    printf("{\"version\": 1, \"threads\": {");
    for (const struct worker *w = workers; w < workers + THREADS; w++)
        printf("%s\"%s\": {\"waited_for\": \"%s\", \"worked_in\": \"%s\", \"rested_in\": \"%s\"}",
               w > workers ? ", " : "", w->name, w->ahead ? w->ahead->name : "", w->worked_in,
               w->rested_in ? w->rested_in : "");
    printf("}}\n");
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct worker *const *)left)->name, (*(struct worker *const *)right)->name);
}

int main(int argc, char **argv)
{
    long seed = argc > 1 ? whole_number(argv[1], 1000000) : 0;
    if (seed < 1 || argc > 3 || (argc == 3 && strcmp(argv[2], "--ledger") != 0))
        errx(2, USAGE);
    if (argc == 3)
        rounds = 1;
    allow_tracing();
    static struct worker workers[THREADS];
    deal(workers, seed);

    /* Started by name, so that thread ids say nothing of who follows whom. */
    struct worker *sorted[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        sorted[i] = &workers[i];
    qsort((void *)sorted, THREADS, sizeof(struct worker *), by_name);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(sorted[i]->name, work, sorted[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    if (argc == 3)
        print_ledger(workers);
    return 0;
}
