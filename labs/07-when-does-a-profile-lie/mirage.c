/* Five small services that each mislead a profiler.
 *
 *     lab-mirage faults|clock|frameless|deep|kernel ROUNDS [--without-suspect]
 *
 * A round is 10 ms of CPU time, or in `faults` 10 page faults. Of each ten, the suspect takes six,
 * and the steps before and after it two each. What they really took is printed at the end.
 */
#include <sched.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "work.h"

enum {
    STEPS = 3,
    SUSPECT = 1,
    NESTING = 16,
    LEVEL_BYTES = 1024
};

static KEEP_APART void read_request(uint64_t end_ns)
{
    while (thread_cpu_ns() < end_ns)
        WORK(100000)
}

static KEEP_APART void send_reply(uint64_t end_ns)
{
    while (thread_cpu_ns() < end_ns)
        WORK(100000)
}

/* Ordinary code. All that can hide it is the moment at which it runs. */
static KEEP_APART void update_world(uint64_t end_ns)
{
    while (thread_cpu_ns() < end_ns)
        WORK(100000)
}

static KEEP_APART void save_upload(uint64_t end_ns)
{
    while (thread_cpu_ns() < end_ns)
        checksum();
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
static KEEP_APART void parse_nested(int depth, uint64_t end_ns)
{
    char token[LEVEL_BYTES];
    if (depth > 1)
        parse_nested(depth - 1, end_ns);
    while (thread_cpu_ns() < end_ns)
        WORK(100000)
    __asm__ volatile("" : : "r"(token) : "memory"); /* keeps the buffer on the stack */
}

static KEEP_APART void load_config(uint64_t end_ns)
{
    parse_nested(NESTING, end_ns);
}

static KEEP_APART void make_token(uint64_t end_ns)
{
    while (thread_cpu_ns() < end_ns)
        draw_random_bytes();
}

static uint64_t page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

static KEEP_APART void touch_new_pages(uint64_t end_faults)
{
    while (page_faults() < end_faults) {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) {
            perror("mmap");
            exit(1);
        }
        *(volatile char *)page = 1;
        munmap(page, 1);
    }
}

static KEEP_APART void copy_header(uint64_t end_faults)
{
    touch_new_pages(end_faults);
}

static KEEP_APART void copy_body(uint64_t end_faults)
{
    touch_new_pages(end_faults);
}

static KEEP_APART void copy_trailer(uint64_t end_faults)
{
    touch_new_pages(end_faults);
}

#define AROUND(suspect)                                                             \
    {                                                                               \
        STEP(read_request, 2 * MS), STEP(suspect, 6 * MS), STEP(send_reply, 2 * MS) \
    }

static struct scene {
    const char *name;
    uint64_t (*meter)(void);
    struct step steps[STEPS];
} scenes[] = {
    {"faults", page_faults, {STEP(copy_header, 2), STEP(copy_body, 6), STEP(copy_trailer, 2)}},
    {"clock", thread_cpu_ns, AROUND(update_world)},
    {"frameless", thread_cpu_ns, AROUND(save_upload)},
    {"deep", thread_cpu_ns, AROUND(load_config)},
    {"kernel", thread_cpu_ns, AROUND(make_token)},
};

static struct scene *find_scene(const char *name)
{
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(name, scenes[i].name) == 0)
            return &scenes[i];
    return NULL;
}

/* A sampler counts towards its period on each CPU separately, so a move would shift the beat. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        perror("lab-mirage: cannot stay on one CPU");
}

int main(int argc, char **argv)
{
    bool without = argc == 4 && strcmp(argv[3], "--without-suspect") == 0;
    struct scene *scene = argc == 3 || without ? find_scene(argv[1]) : NULL;
    if (!scene) {
        fputs("usage: lab-mirage faults|clock|frameless|deep|kernel ROUNDS [--without-suspect]\n",
              stderr);
        return 2;
    }
    if (without)
        scene->steps[SUSPECT].planned = 0;
    if (strcmp(scene->name, "faults") == 0 || strcmp(scene->name, "clock") == 0)
        stay_on_this_cpu();
    serve(scene->steps, STEPS, (uint64_t)number_argument(argv[2]), scene->meter);
    write_ledger(scene->steps, STEPS, stdout);
    return 0;
}
