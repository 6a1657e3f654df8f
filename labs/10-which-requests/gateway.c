/* lab-gateway: a server that knows nothing of cst.h. It logs its requests with the time of day, as
 * a program in any language could.
 *
 * Each of four extra steps is taken by 15% of the requests. Three strike at random, and one is
 * taken by exactly the requests with some label. The seed picks that step and that label. */
#include <limits.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "labkit/workload.h"

#define USAGE "usage: lab-gateway SEED DIRECTORY, or lab-gateway SEED --ledger"

enum {
    COLUMNS = 3,
    VALUES = 4,
    STEPS = 4,
    REQUESTS = 3000
};

static const char *const columns[COLUMNS] = {"region", "client", "plan"};
static const char *const values[COLUMNS][VALUES] = {{"north", "south", "east", "west"},
                                                    {"web", "phone", "tablet", "kiosk"},
                                                    {"free", "trial", "team", "school"}};

#define STEP(name, work)              \
    KEEP_APART static void name(void) \
    {                                 \
        WORK(work);                   \
    }

STEP(route, 40000)
STEP(convert_currency, 200000)
STEP(resize_image, 200000)
STEP(check_quota, 200000)
STEP(translate_text, 200000)

static const struct {
    const char *name;
    void (*take)(void);
} steps[STEPS] = {{"convert_currency", convert_currency},
                  {"resize_image", resize_image},
                  {"check_quota", check_quota},
                  {"translate_text", translate_text}};

struct quirk {
    int column, value, step;
};

struct request {
    int labels[COLUMNS];
    bool takes[STEPS];
};

static int below(int limit)
{
    return (int)(random() % limit);
}

/* A column's first value has 55% of the traffic, and the others 15% each. */
static struct request next_request(struct quirk quirk)
{
    struct request request;
    for (int column = 0; column < COLUMNS; column++)
        request.labels[column] = below(100) < 55 ? 0 : 1 + below(VALUES - 1);
    for (int step = 0; step < STEPS; step++)
        request.takes[step] = below(100) < 15;
    request.takes[quirk.step] = request.labels[quirk.column] == quirk.value;
    return request;
}

KEEP_APART static void serve(const struct request *request)
{
    route();
    for (int step = 0; step < STEPS; step++)
        if (request->takes[step])
            steps[step].take();
}

static FILE *create(const char *directory, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return open_truth(path);
}

static int run(struct quirk quirk, const char *directory)
{
    FILE *log = create(directory, "gateway.log"), *table = create(directory, "gateway.csv");
    long thread = syscall(SYS_gettid);
    fputs("thread,begin,end,id\n", log);
    fprintf(table, "request_id,%s,%s,%s\n", columns[0], columns[1], columns[2]);
    for (int id = 1; id <= REQUESTS; id++) {
        struct request request = next_request(quirk);
        unsigned long long begin = clock_ns(CLOCK_REALTIME);
        serve(&request);
        unsigned long long end = clock_ns(CLOCK_REALTIME);
        fprintf(log, "%ld,%llu,%llu,%d\n", thread, begin, end, id);
        fprintf(table, "%d,%s,%s,%s\n", id, values[0][request.labels[0]],
                values[1][request.labels[1]], values[2][request.labels[2]]);
    }
    bool failed = fclose(log) != 0;
    if (fclose(table) == 0 && !failed)
        return 0;
    fprintf(stderr, "lab-gateway: cannot write to %s: %s\n", directory, strerror(errno));
    return 1;
}

/* The ground truth: a line for each request, with its labels and the steps that it takes. */
static int print_ledger(struct quirk quirk)
{
    for (int id = 1; id <= REQUESTS; id++) {
        struct request request = next_request(quirk);
        for (int column = 0; column < COLUMNS; column++)
            printf("%s=%s ", columns[column], values[column][request.labels[column]]);
        for (int step = 0; step < STEPS; step++)
            if (request.takes[step])
                printf("%s ", steps[step].name);
        puts("route");
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs(USAGE "\n", stderr);
        return 2;
    }
    allow_tracing();
    srandom((unsigned)(uint64_t)number_argument(argv[1]) + 1);
    struct quirk quirk;
    quirk.column = below(COLUMNS);
    quirk.value = 1 + below(VALUES - 1);
    quirk.step = below(STEPS);
    return strcmp(argv[2], "--ledger") == 0 ? print_ledger(quirk) : run(quirk, argv[2]);
}
