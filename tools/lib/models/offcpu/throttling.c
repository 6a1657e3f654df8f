#include "models/offcpu/throttling.h"

#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "recorder/target/cgroup.h"

#define POLL_NS (20 * NS_PER_MS)

enum {
    HISTORY = 256,
    EARLY_POLLS = 10, /* a command may first move itself into its group */
    POLLS_BETWEEN_SEARCHES = 50
};

/* The account rises when a throttled spell ends: by so much, between two readings. */
struct rise {
    uint64_t after_ns, before_ns, throttled_ns;
};

struct quota {
    char *directory;
    uint64_t throttled_ns;
};

struct throttling {
    struct recorder *recorder;
    VECTOR(struct quota) quotas;
    struct rise rises[HISTORY];
    uint64_t rise_count, polls, polled_ns;
};

static uint64_t read_throttled_ns(const char *directory)
{
    char *stat = file_read("%s/cpu.stat", directory);
    uint64_t value = 0;
    if (stat && file_field(stat, "throttled_usec ", &value))
        value *= NS_PER_US;
    else if (stat)
        file_field(stat, "throttled_time ", &value); /* cgroup version 1 */
    free(stat);
    return value;
}

static void consider_group(struct throttling *throttling, const char *directory)
{
    vector_each (quota, &throttling->quotas)
        if (strcmp(quota->directory, directory) == 0)
            return;
    char *limit = file_read("%s/cpu.max", directory) ?: file_read("%s/cpu.cfs_quota_us", directory);
    if (limit && strtol(limit, NULL, 10) > 0)
        vector_push(&throttling->quotas,
                    (struct quota){xstrdup(directory), read_throttled_ns(directory)});
    free(limit);
}

/* A quota anywhere above a process limits it too. */
static void find_quotas(struct throttling *throttling)
{
    vector_each (pid, &recorder_target(throttling->recorder)->processes.ids) {
        char *directory = cgroup_directory_of(*pid, "cpu");
        for (char *slash; directory && (slash = strrchr(directory, '/')); *slash = '\0')
            consider_group(throttling, directory);
        free(directory);
    }
}

static void read_accounts(struct throttling *throttling)
{
    uint64_t began_ns = recorder_now_ns(throttling->recorder);
    vector_each (quota, &throttling->quotas) {
        uint64_t total_ns = read_throttled_ns(quota->directory);
        if (total_ns > quota->throttled_ns)
            throttling->rises[throttling->rise_count++ % HISTORY] =
                (struct rise){throttling->polled_ns, recorder_now_ns(throttling->recorder),
                              total_ns - quota->throttled_ns};
        quota->throttled_ns = total_ns;
    }
    throttling->polled_ns = began_ns;
}

static void poll_accounts(UNUSED uint64_t now_ns, void *context)
{
    struct throttling *throttling = context;
    if (throttling->polls < EARLY_POLLS || throttling->polls % POLLS_BETWEEN_SEARCHES == 0)
        find_quotas(throttling);
    throttling->polls++;
    read_accounts(throttling);
}

struct throttling *throttling_attach(struct recorder *recorder)
{
    struct throttling *throttling = xcalloc(1, sizeof *throttling);
    throttling->recorder = recorder;
    recorder_add_timer(recorder, POLL_NS, poll_accounts, throttling);
    return throttling;
}

void throttling_free(struct throttling *throttling)
{
    vector_each (quota, &throttling->quotas)
        free(quota->directory);
    vector_free(&throttling->quotas);
    free(throttling);
}

bool throttling_explains(struct throttling *throttling, uint64_t start_ns, uint64_t duration_ns)
{
    if (!throttling->quotas.count)
        return false;
    uint64_t end_ns = start_ns + duration_ns, throttled_ns = 0;
    if (throttling->polled_ns < end_ns)
        read_accounts(throttling);
    for (uint64_t i = 0; i < HISTORY && i < throttling->rise_count; i++) {
        const struct rise *rise = &throttling->rises[(throttling->rise_count - 1 - i) % HISTORY];
        if (rise->before_ns < start_ns)
            break;
        throttled_ns += rise->after_ns <= end_ns ? rise->throttled_ns : 0;
    }
    return throttled_ns >= duration_ns / 2;
}
