/* A counter's descriptors: opening, reading and closing them. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/counter.h"
#include "core/events/pmu.h"
#include "core/perf.h"

static bool must_narrow(const struct event *event)
{
    return !event->scope_given && !event_is_kernel_only(event) && !perf_kernel_allowed();
}

void counter_init(struct counter *counter, const struct event *event)
{
    *counter = (struct counter){.attr = event->attr};
    counter->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    counter->attr.disabled = true;
    /* Precision is about where a sample lands. The kernel refuses it without a sample period. */
    counter->attr.precise_ip = 0;
    if (must_narrow(event))
        counter->attr.exclude_kernel = counter->attr.exclude_hv = true;
    counter_share_kinds(counter, event);
}

void counter_share_kinds(struct counter *counter, const struct event *member)
{
    const struct core_kind *named = core_kind_of(&member->attr);
    if (named && counter->kind_count != 1) {
        counter->kinds = named;
        counter->kind_count = 1;
    } else if (!counter->kinds && core_kinds_all_count(&member->attr)) {
        counter->kinds = core_kinds()->kinds.items;
        counter->kind_count = core_kinds()->kinds.count;
    }
}

static int keep_fd(struct counter_fds *list, int fd)
{
    if (fd < 0 && errno != ESRCH)
        return -1;
    vector_push(list, fd);
    return 0;
}

/* An event that counts nothing, tied to one CPU, runs for as long as the thread is there. */
static int open_stopwatches(struct counter *counter, pid_t pid)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .read_format = counter->attr.read_format,
                                   .disabled = true,
                                   .inherit = counter->attr.inherit,
                                   .enable_on_exec = counter->attr.enable_on_exec,
                                   .exclude_kernel = true,
                                   .exclude_hv = true};
    vector_each (cpu, &counter->kinds->cpus.ids)
        if (keep_fd(&counter->stopwatches, perf_open(&attr, pid, *cpu, -1, 0)) < 0)
            return -1;
    return 0;
}

static bool counts_on(const struct counter *counter, const struct core_kind *kind, int cpu)
{
    return cpu < 0 || (kind ? core_kind_has_cpu(kind, cpu) : pmu_reads_on(counter->attr.type, cpu));
}

int counter_open(struct counter *counter, pid_t pid, int cpu, unsigned long flags,
                 const struct counter *leader)
{
    counter->leader = leader;
    if (leader)
        counter->attr.disabled = counter->attr.enable_on_exec = counter->attr.pinned = false;
    for (size_t i = 0; i < MAX(counter->kind_count, 1); i++) {
        const struct core_kind *kind = counter->kinds ? &counter->kinds[i] : NULL;
        struct perf_event_attr attr = kind ? core_kind_attr(kind, counter->attr) : counter->attr;
        int group_fd = leader ? leader->fds.items[counter->fds.count] : -1;
        if (!counts_on(counter, kind, cpu) || (leader && group_fd < 0))
            vector_push(&counter->fds, -1);
        else if (keep_fd(&counter->fds, perf_open(&attr, pid, cpu, group_fd, flags)) < 0)
            return -1;
    }
    return counter->kind_count == 1 && cpu < 0 && !leader ? open_stopwatches(counter, pid) : 0;
}

static void control(const struct counter_fds *list, unsigned long request)
{
    vector_each (fd, list)
        if (*fd >= 0)
            ioctl(*fd, request, 0);
}

/* The stopwatches run within the counter's time, so that the gap is not taken for a missed turn. */
void counter_enable(const struct counter *counter, bool enable)
{
    if (!counter->attr.disabled)
        return;
    unsigned long request = enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    control(enable ? &counter->fds : &counter->stopwatches, request);
    control(enable ? &counter->stopwatches : &counter->fds, request);
}

static bool read_fd(int fd, struct reading *reading)
{
    *reading = (struct reading){0};
    return fd < 0 || read(fd, reading, sizeof *reading) == sizeof *reading;
}

bool counter_read(const struct counter *counter, struct reading *sum)
{
    const struct counter_fds *stopwatches = &(counter->leader ?: counter)->stopwatches;
    struct reading one;
    uint64_t on_kind_ns = 0;
    vector_each (fd, stopwatches)
        on_kind_ns += read_fd(*fd, &one) ? one.running_ns : 0;

    *sum = (struct reading){0};
    size_t width = MAX(counter->kind_count, 1);
    for (size_t first = 0; first + width <= counter->fds.count; first += width) {
        struct reading part = {0};
        for (size_t i = first; i < first + width; i++) {
            if (!read_fd(counter->fds.items[i], &one))
                return false;
            part = reading_join_kinds(part, one);
        }
        sum->raw += part.raw;
        sum->enabled_ns += part.enabled_ns;
        sum->running_ns += part.running_ns;
    }
    if (stopwatches->count)
        sum->enabled_ns = on_kind_ns;
    if (counter->kinds)
        *sum = reading_without_skew(*sum);
    return true;
}

static void close_all(struct counter_fds *list)
{
    vector_each (fd, list)
        if (*fd >= 0)
            close(*fd);
    vector_free(list);
}

void counter_close(struct counter *counter)
{
    close_all(&counter->fds);
    close_all(&counter->stopwatches);
}

int counter_try(const struct event *event)
{
    if (event->unavailable)
        return event->unavailable->code;
    if (event->probe) /* it was tried when its name was looked up */
        return 0;
    struct counter counter;
    counter_init(&counter, event);
    int code = counter_open(&counter, 0, -1, 0, NULL) < 0 ? errno : 0;
    counter_close(&counter);
    /* A PMU such as msr cannot leave out kernel mode, so what it lacks is the permission. */
    if (code == EINVAL && event->attr.type >= PERF_TYPE_MAX && must_narrow(event))
        return EACCES;
    return code;
}

static bool reads_zero_over_a_loop(uint64_t config)
{
    struct event event = {.attr = {.type = PERF_TYPE_HARDWARE, .config = config}};
    struct counter counter;
    struct reading reading = {0};
    counter_init(&counter, &event);
    bool opened = counter_open(&counter, 0, -1, 0, NULL) == 0;
    counter_enable(&counter, true);
    for (volatile int turn = 0; opened && turn < 20000; turn++)
        ;
    bool zero = opened && counter_read(&counter, &reading) && reading.running_ns && !reading.raw;
    counter_close(&counter);
    return zero;
}

bool counter_is_dead(const struct event *event)
{
    static struct {
        bool tried, dead;
    } known[PERF_COUNT_HW_BRANCH_INSTRUCTIONS + 1];
    const struct perf_event_attr *attr = &event->attr;
    if (!event_needs_pmu(event) || (attr->type >= PERF_TYPE_MAX && !pmu_is_core(attr->type)))
        return false;
    /* Any loop has cycles, instructions and branches. A rarer event is judged by cycles. */
    bool certain =
        attr->type == PERF_TYPE_HARDWARE && (attr->config == PERF_COUNT_HW_INSTRUCTIONS ||
                                             attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    uint64_t config = certain ? attr->config : PERF_COUNT_HW_CPU_CYCLES;
    if (!known[config].tried)
        known[config].dead = reads_zero_over_a_loop(config);
    known[config].tried = true;
    return known[config].dead;
}
