#include "capture/target_clock.h"

#include "base/clock.h"
#include "base/process/time_namespace.h"

/* A build starts thousands of processes that live for a millisecond, and each is dear to ask. So
 * past the first ones, only those that are alive at the next round are asked. */
enum {
    ASKED_AT_ONCE = 200
};

#define ROUND_NS (25 * NS_PER_MS)

static void ask(struct target_clock *clock, pid_t pid)
{
    clock->asked++;
    if (!clock->lead_ns)
        time_namespace_lead_ns(pid, &clock->lead_ns);
}

static void follow(const struct record *record, void *context)
{
    struct target_clock *clock = context;
    if (record->pid <= 0 || record->pid != record->tid)
        return;
    if (record->kind == RECORD_EXIT)
        idmap_remove(&clock->waiting, record->pid);
    if (record->kind != RECORD_FORK && record->kind != RECORD_COMM)
        return;
    if (clock->asked < ASKED_AT_ONCE)
        ask(clock, record->pid);
    else
        idmap_put(&clock->waiting, record->pid, clock);
}

static void ask_waiting(UNUSED uint64_t now_ns, void *context)
{
    struct target_clock *clock = context;
    idmap_each (slot, &clock->waiting)
        ask(clock, (pid_t)slot->key);
    idmap_free(&clock->waiting, NULL);
}

void target_clock_attach(struct target_clock *clock, struct recorder *recorder)
{
    recorder_add_early_sink(recorder, follow, clock);
    recorder_add_timer(recorder, ROUND_NS, ask_waiting, clock);
}

void target_clock_free(struct target_clock *clock)
{
    idmap_free(&clock->waiting, NULL);
}
