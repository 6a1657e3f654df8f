/* Measures how much of a program its samples cannot show.
 *
 * Each new thread or process gets a timer of its own, which starts at a whole period. So it has no
 * sample in its first period, and tasks that do the same work are all sampled at the same points of
 * it. More samples do not reduce that error. Only a timer for a whole CPU would start at a random
 * point, and that needs privilege.
 *
 * The error has a bound. A step of a task gets at most one sample more or fewer than its length
 * deserves, and what a task does after its last sample is in no sample at all. So no share is wrong
 * by more than one period for each new task, plus the CPU time that the samples do not add up to.
 * That sum is the unsampled weight, by which every interval is widened. */
#include <math.h>

#include "core/cpus.h"
#include "core/perf.h"
#include "models/sample/state.h"

/* A few samples more or fewer are within any interval: Wilson's allows 3.84 where there are none.
 */
#define ALLOWED_SAMPLES 4.0
/* So are these, if they are also fewer than the square root of all samples. */
#define FEW_SAMPLES 16.0
#define TICK_NS 4e6 /* at the usual 250 Hz */

/* A timer for a whole CPU runs on from one task to the next. */
static bool can_miss(const struct sampler *sampler)
{
    return sampler->plan.period != 1 && !sampler->options.listeners_only &&
           (sampler->plan.by_ptrace ||
            !target_is_system_wide(recorder_target(sampler->recorder)->spec));
}

bool sampler_track_threads(struct sampler *sampler, const struct record *record)
{
    if (!can_miss(sampler))
        return false;
    if (record->kind == RECORD_FORK) {
        idmap_put(&sampler->awaited, record->tid, sampler);
        sampler->new_threads++;
    }
    bool is_sample = record->kind == RECORD_SAMPLE && record->source == sampler->source;
    if (!is_sample && record->kind != RECORD_EXIT)
        return false;
    return idmap_remove(&sampler->awaited, record->tid) && is_sample;
}

/* What the samples would add up to if they missed nothing, or 0 if that is not known. */
static double whole_weight(const struct sampler *sampler)
{
    const struct run *run = recorder_result(sampler->recorder);
    const struct event *event = sampler_event(sampler);
    double cpu_ns = run->cpu_time_known ? (double)(run->user_ns + run->system_ns) : 0;
    if (sampler->plan.by_ptrace)
        return cpu_ns;
    double count = (double)perf_stream_count(sampler->source);
    if (!event_is_clock(event) || cpu_ns == 0)
        return count;
    /* A clock counts in both modes, even where it may take samples in only one. */
    bool with_kernel = perf_kernel_allowed() && !event->attr.exclude_kernel;
    if (with_kernel && !event->attr.exclude_user)
        return count;
    /* The kernel samples the mode at its ticks. Three standard errors of that are not missing. */
    double seen = (double)(with_kernel ? run->system_ns : run->user_ns) / cpu_ns;
    return count * seen - 3 * TICK_NS * sqrt(1 + seen * (1 - seen) * count / TICK_NS);
}

/* A thread has a timer on each CPU, and each can end with up to a period left over. Any more has
 * another cause, such as a host that took the CPU away. */
static double left_over(const struct sampler *sampler, double period)
{
    const struct profile *profile = sampler->profile;
    double taken = (double)profile->total.weight + (double)profile->lost * period;
    double missing = fmax(0, whole_weight(sampler) - taken);
    if (sampler->plan.by_ptrace)
        return missing;
    size_t threads = recorder_target(sampler->recorder)->threads.ids.count + sampler->new_threads;
    return fmin(missing, period * (double)threads * (double)cpus_online()->ids.count);
}

void sampler_add_unsampled(struct sampler *sampler)
{
    struct profile *profile = sampler->profile;
    double period = (double)sampler->plan.period;
    if (period == 0 && profile->total.weight)
        period = profile->squared_weights / (double)profile->total.weight;
    if (period == 0 || !can_miss(sampler))
        return;
    sampler->left_over = left_over(sampler, period);
    profile_spread_unsampled(profile, sampler->left_over);
    double few = fmin(FEW_SAMPLES, sqrt(profile_effective_samples(profile)));
    if (profile->total.unsampled > period * fmax(ALLOWED_SAMPLES, few))
        return;
    vector_each (row, &profile->rows)
        row->amount.unsampled = 0;
    profile->total.unsampled = 0;
}
