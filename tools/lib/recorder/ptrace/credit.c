#include "recorder/ptrace/credit.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Time that was missed long ago must not be charged to what the thread does now. */
    SAVED_PERIODS_MAX = 32,
    /* Among many threads, those that have been idle for a while are looked at less often. */
    MANY_THREADS = 32,
    IDLE_AFTER_BEATS = 64,
    BEATS_PER_IDLE_LOOK = 16,
    BEATS_PER_SWEEP = 256,
    /* A thread that has waited this long for a CPU is taken to compete, for so many beats. */
    COMPETING_WAIT_NS = 500000,
    COMPETING_BEATS = 32,
    SYSTEM_STEP_NS = 10000000 /* in which /proc gives time in the kernel */
};

struct account {
    int64_t credit_ns;
    int64_t due_ns; /* the credit at which the next sample is taken; 0 before the first */
    int64_t system_credit_ns;
    uint64_t running_ns, queued_ns, system_ns; /* as last read */
    uint64_t competes_until_beat;
    uint64_t active_beat, listed_beat;
    uint64_t asleep_time_slices; /* how often it had had a CPU when it was last found asleep */
};

static struct account *account_of(struct credits *credits, pid_t tid)
{
    struct account *account = idmap_ensure(&credits->accounts, tid, sizeof *account);
    account->listed_beat = credits->beat;
    return account;
}

void credits_begin(struct credits *credits, const struct thread_list *threads)
{
    struct task_schedule schedule;
    struct task_stat stat;
    vector_each (id, &threads->ids) {
        if (!procfs_schedule(id->pid, id->tid, &schedule) || !procfs_stat(id->pid, id->tid, &stat))
            continue;
        struct account *account = account_of(credits, id->tid); /* it keeps any credit it has */
        account->running_ns = schedule.running_ns;
        account->queued_ns = schedule.queued_ns;
        account->system_ns = stat.system_ns;
    }
}

void credits_next_beat(struct credits *credits, const struct thread_list *threads)
{
    if (++credits->beat % BEATS_PER_SWEEP)
        return;
    struct pid_list gone = {0};
    vector_each (id, &threads->ids)
        account_of(credits, id->tid);
    idmap_each (slot, &credits->accounts)
        if (((struct account *)slot->value)->listed_beat != credits->beat)
            vector_push(&gone.ids, (pid_t)slot->key);
    vector_each (tid, &gone.ids)
        free(idmap_remove(&credits->accounts, *tid));
    vector_free(&gone.ids);
}

static bool is_resting(const struct credits *credits, const struct account *account, pid_t tid)
{
    return credits->accounts.count > MANY_THREADS && account->running_ns &&
           credits->beat - account->active_beat > IDLE_AFTER_BEATS &&
           (credits->beat + (uint64_t)tid) % BEATS_PER_IDLE_LOOK != 0;
}

bool credits_is_due(struct credits *credits, struct thread_id id, struct task_schedule *found)
{
    struct account *account = account_of(credits, id.tid);
    struct task_schedule schedule;
    if (is_resting(credits, account, id.tid) || !procfs_schedule(id.pid, id.tid, &schedule))
        return false;
    int64_t period_ns = (int64_t)credits->period_ns;
    if (schedule.running_ns > account->running_ns) {
        account->credit_ns += (int64_t)(schedule.running_ns - account->running_ns);
        account->credit_ns = MIN(account->credit_ns, SAVED_PERIODS_MAX * period_ns);
        account->active_beat = credits->beat;
    }
    if (schedule.queued_ns > account->queued_ns + COMPETING_WAIT_NS)
        account->competes_until_beat = credits->beat + COMPETING_BEATS;
    account->running_ns = schedule.running_ns;
    account->queued_ns = schedule.queued_ns;

    /* At first half a period, so that the number of samples is rounded to the nearest. */
    struct task_stat stat;
    if (account->credit_ns < (account->due_ns ?: period_ns / 2) ||
        !procfs_stat(id.pid, id.tid, &stat))
        return false;
    account->system_credit_ns =
        MIN(account->system_credit_ns + (int64_t)(stat.system_ns - account->system_ns),
            4 * MAX(period_ns, SYSTEM_STEP_NS));
    account->system_ns = stat.system_ns;
    if (stat.state != 'R')
        account->asleep_time_slices = schedule.time_slices;
    *found = schedule;
    /* One that has been woken, and has had no CPU since, is still where it slept. */
    return schedule.time_slices != account->asleep_time_slices;
}

/* A thread that competes for a CPU is mostly found where it last lost one, and the scheduler takes
 * it away at the end of a system call far more often than such calls' time would explain. So then
 * samples in system calls must also be paid for with time that was spent in the kernel. */
bool credits_spend(struct credits *credits, pid_t tid, bool in_system_call)
{
    struct account *account = account_of(credits, tid);
    if (in_system_call && credits->beat < account->competes_until_beat) {
        if (account->system_credit_ns < 0)
            return false;
        account->system_credit_ns -= (int64_t)credits->period_ns;
    }
    account->credit_ns -= (int64_t)credits->period_ns;
    /* Anywhere in the next period. A thread that gets little CPU time between beats would otherwise
     * be sampled at whole periods of it, in step with any work that repeats at that rate. */
    account->due_ns = 1 + (int64_t)(erand48(credits->seed) * (double)credits->period_ns);
    return true;
}

void credits_cut_at(struct credits *credits, pid_t tid, uint64_t running_ns)
{
    struct account *account = account_of(credits, tid);
    account->credit_ns += (int64_t)(running_ns - account->running_ns);
    account->running_ns = running_ns;
}

void credits_free(struct credits *credits)
{
    idmap_free(&credits->accounts, free);
}
