/* The trials of perf_event. An event that opens may still see nothing, so most also use it. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "core/cpus.h"
#include "core/perf.h"
#include "core/ring.h"
#include "core/uprobes/definitions.h"
#include "doctor/trials.h"
#include "recorder/perf/ring_budget.h"
#include "recorder/target/cgroup.h"

enum {
    SMALL_RING_BYTES = 64 * 1024,
    ROUNDS = 20,
};

static struct perf_event_attr user_event(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type, .config = config, .exclude_kernel = true, .exclude_hv = true};
}

static int open_on_self(struct perf_event_attr attr)
{
    return perf_open(&attr, 0, -1, -1, 0);
}

/* Computes for a millisecond of CPU time, and sleeps. */
static void work_and_sleep(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 1000; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
    usleep(100);
}

static bool counts(struct perf_event_attr attr, struct outcome *outcome)
{
    int fd = open_on_self(attr);
    uint64_t value = 0;
    for (int round = 0; fd >= 0 && round < ROUNDS; round++) {
        work_and_sleep();
        if (read(fd, &value, sizeof value) < 0)
            return false;
        if (value)
            return true;
    }
    return fd >= 0 && trial_say(outcome, false, "the event opens, and always reads 0");
}

static bool records(struct perf_event_attr attr, uint32_t type, struct outcome *outcome)
{
    struct ring ring;
    int fd = open_on_self(attr);
    if (fd < 0)
        return false;
    if (ring_map(&ring, fd, getpagesize()) < 0)
        return trial_say(outcome, false, "no ring could be mapped: %s", strerror(errno));
    for (int round = 0; round < ROUNDS; round++) {
        work_and_sleep();
        ring_begin(&ring);
        for (const struct perf_event_header *header; (header = ring_next(&ring));)
            if (header->type == type)
                return true;
        ring_done(&ring);
    }
    return trial_say(outcome, false, "the event opens, and never writes a record");
}

bool try_perf_event(struct outcome *outcome)
{
    return counts(user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK), outcome);
}

bool try_kernel_mode(struct outcome *outcome)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CONTEXT_SWITCHES};
    return counts(attr, outcome);
}

/* Where cores differ, a plain hardware event counts on one kind only. The first CPU and the last
 * are then of different kinds, so a silent event gets a second chance on each. */
static bool on_some_cpu(struct perf_event_attr attr, struct outcome *outcome)
{
    size_t last = cpus_online()->ids.count - 1;
    for (int moves = 0;; moves++) {
        outcome->detail[0] = '\0';
        if (attr.sample_period ? records(attr, PERF_RECORD_SAMPLE, outcome) : counts(attr, outcome))
            return true;
        if (errno || moves == 2)
            return false;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpus_online()->ids.items[moves ? last : 0], &one);
        sched_setaffinity(0, sizeof one, &one);
    }
}

bool try_hardware_counters(struct outcome *outcome)
{
    return on_some_cpu(user_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES), outcome);
}

bool try_hardware_sampling(struct outcome *outcome)
{
    struct perf_event_attr attr = user_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    attr.sample_period = 200000;
    attr.sample_type = PERF_SAMPLE_IP;
    return on_some_cpu(attr, outcome);
}

bool try_switch_records(struct outcome *outcome)
{
    struct perf_event_attr attr = user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.context_switch = true;
    return records(attr, PERF_RECORD_SWITCH, outcome);
}

/* The allowance is shared with this user's other profilers, so only mapping a ring can tell. */
bool try_ring_memory(struct outcome *outcome)
{
    struct ring ring;
    int fd = open_on_self(user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY));
    if (fd < 0 || ring_map(&ring, fd, SMALL_RING_BYTES) < 0)
        return false;
    size_t allowance = ring_allowance();
    if (allowance == SIZE_MAX)
        return trial_say(outcome, true, "no limit");
    return trial_say(outcome, true, "up to %s KiB for each CPU",
                     with_commas(allowance / 1024).text);
}

static bool tracefs_failed(const struct error *error, struct outcome *outcome)
{
    if (error->code != EACCES)
        return trial_say(outcome, false, "%s", error->message);
    trial_say(outcome, false, "tracefs is out of reach: it takes root, and CAP_SYS_ADMIN to mount");
    errno = EACCES;
    return false;
}

bool try_tracepoints(struct outcome *outcome)
{
    struct event_list list = {0};
    struct error error;
    if (event_list_parse(&list, "sched:sched_switch", &error) == 0)
        return counts(list.events.items[0].attr, outcome);
    return tracefs_failed(&error, outcome);
}

bool try_uprobes(struct outcome *outcome)
{
    struct error error;
    if (probe_definitions_check(&error) == 0)
        return trial_say(outcome, true, "permitted; none was placed");
    return tracefs_failed(&error, outcome);
}

/* The event counts nothing and is never enabled, so nobody else's process is watched. */
static bool idle_event_opens(pid_t target, unsigned long flags)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = true};
    return perf_open(&attr, target, cpus_online()->ids.items[0], -1, flags) >= 0;
}

bool try_whole_machine(struct outcome *outcome)
{
    (void)outcome;
    return idle_event_opens(-1, 0);
}

bool try_cgroups(struct outcome *outcome)
{
    char *directory = cgroup_directory_of(getpid(), "perf_event");
    int fd = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    free(directory);
    if (fd < 0)
        return trial_say(outcome, false, "no cgroup file system with perf_event is mounted here");
    if (idle_event_opens(fd, PERF_FLAG_PID_CGROUP))
        return true;
    if (errno == EACCES || errno == EPERM)
        return false;
    return trial_say(outcome, false, "the kernel refuses cgroup events (CONFIG_CGROUP_PERF): %s",
                     strerror(errno));
}
