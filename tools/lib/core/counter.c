#include "core/counter.h"

#include <errno.h>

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

/* The thread is always on one kind or another: the enabled time is shared, the running times add.
 */
struct reading reading_join_kinds(struct reading some, struct reading other)
{
    bool other_is_shorter = other.enabled_ns && other.enabled_ns < some.enabled_ns;
    return (struct reading){
        .raw = some.raw + other.raw,
        .enabled_ns = !some.enabled_ns || other_is_shorter ? other.enabled_ns : some.enabled_ns,
        .running_ns = some.running_ns + other.running_ns,
    };
}

struct reading reading_without_skew(struct reading reading)
{
    if (reading.running_ns >= reading.enabled_ns - reading.enabled_ns / 200)
        reading.enabled_ns = reading.running_ns;
    return reading;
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

enum count_scope counter_scope(const struct counter *counter, const struct event *event)
{
    /* The clocks run in both modes, whatever the exclude bits say. */
    if (event_is_clock(event))
        return COUNT_SCOPE_ALL;
    if (counter->attr.exclude_kernel)
        return counter->attr.exclude_user ? COUNT_SCOPE_HYPERVISOR : COUNT_SCOPE_USER;
    return counter->attr.exclude_user ? COUNT_SCOPE_KERNEL : COUNT_SCOPE_ALL;
}

enum count_status counter_refusal(int code)
{
    return code == EACCES || code == EPERM ? COUNT_DENIED : COUNT_UNSUPPORTED;
}
