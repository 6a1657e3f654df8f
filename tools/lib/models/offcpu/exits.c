#include "models/offcpu/exits.h"

#include <sys/wait.h>

#include "base/clock.h"

#define DYING_NS NS_PER_MS /* from being woken to die, to the exit */
/* exit() wakes the other threads before it ends its own. */
#define LEADER_LAG_NS (100 * NS_PER_US)

void exits_add(struct exits *exits, const struct record *record)
{
    if (record->kind != RECORD_EXIT)
        return;
    size_t at = exits->count++ % EXITS_KEPT;
    exits->latest[at].tid = record->tid;
    exits->latest[at].time_ns = record->time_ns;
}

static bool exited_between(const struct exits *exits, int32_t tid, uint64_t from_ns, uint64_t to_ns)
{
    for (size_t i = 0; i < exits->count && i < EXITS_KEPT; i++)
        if (exits->latest[i].tid == tid && exits->latest[i].time_ns >= from_ns &&
            exits->latest[i].time_ns <= to_ns)
            return true;
    return false;
}

bool exits_cut_short(const struct exits *exits, const struct target *target, bool leader_asleep,
                     const struct wait *wait)
{
    uint64_t end_ns = wait->start_ns + wait->duration_ns;
    if (!exited_between(exits, wait->tid, end_ns, end_ns + DYING_NS))
        return false;
    if (wait->pid == target->child && target->child_ended && WIFSIGNALED(target->wait_status) &&
        exited_between(exits, wait->pid, wait->start_ns, end_ns + DYING_NS))
        return true;
    return wait->tid != wait->pid && !leader_asleep &&
           exited_between(exits, wait->pid, end_ns - 50 * NS_PER_MS, end_ns + LEADER_LAG_NS);
}
