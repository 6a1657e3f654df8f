#include "recorder/ptrace/credit.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

#define LOOKS_APART_MAX_NS (100 * NS_PER_MS)

enum {
    /* Time that was missed long ago must not be charged to what the thread does now. */
    SAVED_PERIODS_MAX = 32,
    IDLE_AFTER_BEATS = 64,
    BEATS_PER_IDLE_LOOK = 16,
    LOOKS_PER_WAIT = 4, /* for a thread that waits long for each of its time slices */
    BEATS_PER_SWEEP = 256,
    /* A thread that has waited this long for a CPU is taken to compete, for so many beats. */
    COMPETING_WAIT_NS = 500000,
    COMPETING_BEATS = 32,
    SYSTEM_STEP_NS = 10000000 /* in which /proc gives time in the kernel */
};

struct account {
    int schedule_fd; /* or -1 */
    int64_t credit_ns;
    int64_t due_ns; /* the credit at which the next sample is taken; 0 before the first */
    int64_t system_credit_ns;
    uint64_t running_ns, queued_ns, system_ns, time_slices; /* as last read */
    uint64_t wait_ns;                                       /* for each of its latest time slices */
    uint64_t competes_until_ns, active_ns, next_look_ns;
    uint64_t listed_beat;
    uint64_t asleep_time_slices; /* how often it had had a CPU when it was last found asleep */
};

static struct account *account_of(struct credits *credits, pid_t tid)
{
    struct account *account = idmap_get(&credits->accounts, tid);
    if (!account) {
        account = idmap_ensure(&credits->accounts, tid, sizeof *account);
        account->schedule_fd = -1;
    }
    account->listed_beat = credits->beat;
    return account;
}

static void account_free(void *item)
{
    struct account *account = item;
    if (account->schedule_fd >= 0)
        close(account->schedule_fd);
    free(account);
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
        account->time_slices = schedule.time_slices;
        account->system_ns = stat.system_ns;
    }
}

void credits_next_beat(struct credits *credits, const struct thread_list *threads, uint64_t now_ns)
{
    credits->now_ns = now_ns;
    credits->next_ns = now_ns + LOOKS_APART_MAX_NS;
    if (++credits->beat % BEATS_PER_SWEEP)
        return;
    struct pid_list gone = {0};
    vector_each (id, &threads->ids)
        account_of(credits, id->tid);
    idmap_each (slot, &credits->accounts)
        if (((struct account *)slot->value)->listed_beat != credits->beat)
            vector_push(&gone.ids, (pid_t)slot->key);
    vector_each (tid, &gone.ids)
        account_free(idmap_remove(&credits->accounts, *tid));
    vector_free(&gone.ids);
}

static void earn(const struct credits *credits, struct account *account,
                 const struct task_schedule *schedule)
{
    if (schedule->running_ns > account->running_ns || !account->active_ns)
        account->active_ns = credits->now_ns;
    if (schedule->running_ns > account->running_ns) {
        account->credit_ns += (int64_t)(schedule->running_ns - account->running_ns);
        account->credit_ns =
            MIN(account->credit_ns, SAVED_PERIODS_MAX * (int64_t)credits->period_ns);
    }
    if (schedule->time_slices > account->time_slices)
        account->wait_ns = (schedule->queued_ns - account->queued_ns) /
                           (schedule->time_slices - account->time_slices);
    else if (schedule->running_ns > account->running_ns) /* it has kept its CPU */
        account->wait_ns = 0;
    if (schedule->queued_ns > account->queued_ns + COMPETING_WAIT_NS)
        account->competes_until_ns =
            credits->now_ns + COMPETING_BEATS * credits->beat_ns + 2 * account->wait_ns;
    account->running_ns = schedule->running_ns;
    account->queued_ns = schedule->queued_ns;
    account->time_slices = schedule->time_slices;
}

/* Each look costs several microseconds. They are saved where the thread is unlikely to have run. */
static uint64_t time_to_next_look(struct credits *credits, const struct account *account)
{
    uint64_t apart_ns = account->wait_ns / LOOKS_PER_WAIT;
    if (apart_ns < 2 * credits->beat_ns)
        apart_ns = 0;
    if (credits->many_threads && account->running_ns &&
        credits->now_ns - account->active_ns > IDLE_AFTER_BEATS * credits->beat_ns)
        apart_ns = MAX(apart_ns, BEATS_PER_IDLE_LOOK * credits->beat_ns);
    return (uint64_t)((double)MIN(apart_ns, LOOKS_APART_MAX_NS) * (0.5 + erand48(credits->seed)));
}

bool credits_is_due(struct credits *credits, struct thread_id id, struct task_schedule *found)
{
    struct account *account = account_of(credits, id.tid);
    struct task_schedule schedule;
    bool looked = credits->now_ns >= account->next_look_ns &&
                  procfs_schedule_again(id.pid, id.tid, &account->schedule_fd, &schedule);
    if (looked) {
        earn(credits, account, &schedule);
        account->next_look_ns = credits->now_ns + time_to_next_look(credits, account);
    }
    credits->next_ns = MIN(credits->next_ns, account->next_look_ns);
    if (!looked)
        return false;
    int64_t period_ns = (int64_t)credits->period_ns;

    /* It still sleeps, or has been woken and is still where it slept. */
    if (schedule.time_slices == account->asleep_time_slices)
        return false;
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
    return stat.state == 'R';
}

/* A thread that competes for a CPU is mostly found where it last lost one, and the scheduler takes
 * it away at the end of a system call far more often than such calls' time would explain. So then
 * samples in system calls must also be paid for with time that was spent in the kernel. */
bool credits_spend(struct credits *credits, pid_t tid, bool in_system_call)
{
    struct account *account = account_of(credits, tid);
    if (in_system_call && credits->now_ns < account->competes_until_ns) {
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
    idmap_free(&credits->accounts, account_free);
}
