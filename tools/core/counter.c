#include "core/counter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/perf.h"

bool count_has_value(const struct count *count)
{
    return count->status == COUNT_EXACT || count->status == COUNT_SCALED;
}

/* A minute of cycles times a minute of nanoseconds needs 74 bits. */
static uint64_t scale(struct reading reading)
{
    unsigned __int128 product = (unsigned __int128)reading.raw * reading.enabled_ns;
    unsigned __int128 value = (product + reading.running_ns / 2) / reading.running_ns;
    return value > UINT64_MAX ? UINT64_MAX : (uint64_t)value;
}

void count_set_reading(struct count *count, struct reading reading)
{
    count->reading = reading;
    /* With both times 0 the target slept throughout, and 0 is the truth. */
    if (reading.running_ns >= reading.enabled_ns) {
        count->status = COUNT_EXACT;
        count->value = reading.raw;
    } else {
        count->status = reading.running_ns ? COUNT_SCALED : COUNT_NOT_COUNTED;
        count->value = reading.running_ns ? scale(reading) : 0;
    }
}

static uint64_t increase(uint64_t earlier, uint64_t later)
{
    return later > earlier ? later - earlier : 0;
}

struct count count_between(const struct count *earlier, const struct count *later)
{
    struct count between = *later;
    if (!count_has_value(later))
        return between;
    struct reading reading = {
        .raw = increase(earlier->reading.raw, later->reading.raw),
        .enabled_ns = increase(earlier->reading.enabled_ns, later->reading.enabled_ns),
        .running_ns = increase(earlier->reading.running_ns, later->reading.running_ns),
    };
    count_set_reading(&between, reading);
    if (!later->timed) {
        between.value = increase(earlier->value, later->value);
        between.status = between.value == reading.raw ? COUNT_EXACT : COUNT_SCALED;
        /* An estimate that was not scaled up is one with a gap, which may lie in this time. */
        if (later->status == COUNT_SCALED && later->value == later->reading.raw)
            between.status = COUNT_SCALED;
    }
    return between;
}

const char *count_status_name(enum count_status status)
{
    static const char *const names[] = {"exact", "scaled", "not-counted", "unsupported", "denied"};
    return names[status];
}

const char *count_scope_name(enum count_scope scope)
{
    static const char *const names[] = {"all", "user", "kernel", "hypervisor"};
    return names[scope];
}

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
}

enum count_scope counter_scope(const struct counter *counter, const struct event *event)
{
    /* The clocks run in both modes, whatever the exclude bits say. */
    if (event_is_clock(event))
        return COUNT_SCOPE_ALL;
    if (counter->attr.exclude_kernel)
        return counter->attr.exclude_user ? COUNT_SCOPE_HYPERVISOR : COUNT_SCOPE_USER;
    return counter->attr.exclude_user ? COUNT_SCOPE_KERNEL : COUNT_SCOPE_ALL;
}

int counter_open(struct counter *counter, pid_t pid, int cpu, unsigned long flags,
                 const struct counter *leader)
{
    int group_fd = leader ? leader->fds.items[counter->fds.count] : -1;
    if (leader)
        counter->attr.disabled = counter->attr.enable_on_exec = counter->attr.pinned = false;
    int fd = perf_open(&counter->attr, pid, cpu, group_fd, flags);
    if (fd < 0 && errno != ESRCH)
        return -1;
    vector_push(&counter->fds, fd);
    return 0;
}

void counter_enable(const struct counter *counter, bool enable)
{
    vector_each (fd, &counter->fds)
        if (*fd >= 0 && counter->attr.disabled)
            ioctl(*fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool counter_read(const struct counter *counter, struct reading *sum)
{
    *sum = (struct reading){0};
    vector_each (fd, &counter->fds) {
        struct reading part = {0};
        if (*fd >= 0 && read(*fd, &part, sizeof part) != sizeof part)
            return false;
        sum->raw += part.raw;
        sum->enabled_ns += part.enabled_ns;
        sum->running_ns += part.running_ns;
    }
    return true;
}

void counter_close(struct counter *counter)
{
    vector_each (fd, &counter->fds)
        if (*fd >= 0)
            close(*fd);
    vector_free(&counter->fds);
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

enum count_status counter_refusal(int code)
{
    return code == EACCES || code == EPERM ? COUNT_DENIED : COUNT_UNSUPPORTED;
}
