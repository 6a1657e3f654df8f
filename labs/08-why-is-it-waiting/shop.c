/* lab-shop: a server that is held up by a thread that is held up by another.
 *
 *   server   handles requests without a pause; each needs the table's lock for a moment
 *   saver    now and then takes that lock, and keeps it until storage has written the table
 *   storage  stands in for a slow device: a write is a sleep of 200 ms
 *   spare-N  have nothing to do
 *
 * The ground truth is the server's own account of its time. */
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "waiting.h"

#define USAGE "usage: lab-shop [--saves=1..100] [--no-spares] [--fix] [--rival] [--truth=FILE]"
#define REQUEST_NS (1 * MS)
#define BETWEEN_SAVES_NS (100 * MS)
#define WRITE_NS (200 * MS)

enum {
    SPARES = 4,
    MAX_SAVES = 100,
    ITEMS = 64
};

static struct {
    long saves;
    bool no_spares, fix, rival;
    const char *truth;
} options = {.saves = 4};

static struct {
    uint64_t requests, elapsed_ns, running_ns, lock_ns, longest_ns;
} truth;

struct table {
    uint64_t sold[ITEMS];
};

static struct table table;
static volatile struct table stored;
static const struct table *to_write;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t write_wanted, write_done, closing;
static atomic_bool closed;
static uint64_t opened_ns;

KEEP_APART static void record_sale(void)
{
    uint64_t start_ns = now_ns();
    pthread_mutex_lock(&table_lock);
    uint64_t waited_ns = now_ns() - start_ns;
    table.sold[truth.requests % ITEMS]++;
    pthread_mutex_unlock(&table_lock);

    truth.lock_ns += waited_ns;
    if (waited_ns > truth.longest_ns)
        truth.longest_ns = waited_ns;
}

KEEP_APART static void price_order(void)
{
    WORK_FOR_NS(REQUEST_NS);
}

KEEP_APART static void *server(void *unused)
{
    for (; !closed; truth.requests++) {
        price_order();
        record_sale();
    }
    truth.elapsed_ns = now_ns() - opened_ns;
    truth.running_ns = thread_cpu_ns();
    return unused;
}

KEEP_APART static void write_and_wait(const struct table *contents)
{
    to_write = contents;
    sem_post(&write_wanted);
    AWAIT(&write_done);
    to_write = NULL;
}

KEEP_APART static void save_table(void)
{
    pthread_mutex_lock(&table_lock);
    write_and_wait(&table);
    pthread_mutex_unlock(&table_lock);
}

KEEP_APART static void save_copy(void)
{
    pthread_mutex_lock(&table_lock);
    struct table copy = table;
    pthread_mutex_unlock(&table_lock);
    write_and_wait(&copy);
}

KEEP_APART static void *saver(void *unused)
{
    for (long i = 0; i < options.saves; i++) {
        sleep_ns(BETWEEN_SAVES_NS);
        if (options.fix)
            save_copy();
        else
            save_table();
    }
    /* Let the server catch up, so that its last wait ends as the others did. */
    sleep_ns(BETWEEN_SAVES_NS / 2);
    closed = true;
    return unused;
}

KEEP_APART static void write_to_device(void)
{
    sleep_ns(WRITE_NS);
    stored = *to_write;
}

KEEP_APART static void *storage(void *unused)
{
    for (long i = 0; i < options.saves; i++) {
        AWAIT(&write_wanted);
        write_to_device();
        sem_post(&write_done);
    }
    AWAIT(&closing);
    return unused;
}

KEEP_APART static void *wait_for_work(void *unused)
{
    AWAIT(&closing);
    return unused;
}

KEEP_APART static void *rival(void *unused)
{
    while (!closed)
        WORK_FOR_NS(REQUEST_NS);
    return unused;
}

static void parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"saves", required_argument, NULL, 's'}, {"no-spares", no_argument, NULL, 'n'},
        {"fix", no_argument, NULL, 'f'},         {"rival", no_argument, NULL, 'r'},
        {"truth", required_argument, NULL, 't'}, {0}};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        options.no_spares |= option == 'n';
        options.fix |= option == 'f';
        options.rival |= option == 'r';
        if (option == 't')
            options.truth = optarg;
        if (option == 's')
            options.saves = whole_number(optarg, MAX_SAVES);
        if (option == '?' || options.saves < 1)
            errx(2, USAGE);
    }
    if (optind < argc)
        errx(2, USAGE);
}

/* Threads that start later inherit this. */
static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        err(1, "cannot keep to one CPU");
}

static void write_truth(const char *path)
{
    FILE *file = open_truth(path);
    fprintf(file,
            "{\"version\": 1, \"requests\": %" PRIu64 ", \"elapsed_ns\": %" PRIu64
            ", \"running_ns\": %" PRIu64 ", \"lock_ns\": %" PRIu64 ", \"longest_ns\": %" PRIu64
            "}\n",
            truth.requests, truth.elapsed_ns, truth.running_ns, truth.lock_ns, truth.longest_ns);
    if (fclose(file) != 0)
        err(1, "cannot write %s", path);
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    allow_tracing();
    sem_init(&write_wanted, 0, 0);
    sem_init(&write_done, 0, 0);
    sem_init(&closing, 0, 0);

    static const char *const spare_names[SPARES] = {"spare-1", "spare-2", "spare-3", "spare-4"};
    pthread_t others[SPARES + 3];
    int count = 0;
    for (int i = 0; i < SPARES && !options.no_spares; i++)
        others[count++] = start_thread(spare_names[i], wait_for_work, NULL);
    others[count++] = start_thread("storage", storage, NULL);
    others[count++] = start_thread("saver", saver, NULL);
    if (options.rival) {
        keep_to_one_cpu();
        others[count++] = start_thread("rival", rival, NULL);
    }
    opened_ns = now_ns();
    pthread_join(start_thread("server", server, NULL), NULL);
    for (int i = 0; i < count; i++)
        sem_post(&closing);
    for (int i = 0; i < count; i++)
        pthread_join(others[i], NULL);

    printf("%" PRIu64 " requests in %.2f s; the longest wait for the lock was %.1f ms\n",
           truth.requests, (double)truth.elapsed_ns / 1e9, (double)truth.longest_ns / 1e6);
    if (options.truth)
        write_truth(options.truth);
    return 0;
}
