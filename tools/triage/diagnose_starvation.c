/* The rule for threads that could run, and have no CPU to run on. */
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "triage/diagnosis.h"

/* Of the time that a thread wanted a CPU. Beside one equal hog it is 0.5. */
#define STARVED_SHARE 0.42
/* Of its life. A thread that mostly sleeps is not held back by a short run queue. */
#define KEEN_SHARE 0.3
#define STORM_SHARE 0.35   /* of the CPU time in the kernel */
#define WORTH_TELLING 0.15 /* of the run's length, waited in all */

static double queued_ns(const struct session_thread *thread)
{
    return (double)MAX(thread->summary.runnable_ns, thread->queue_delay_ns);
}

/* Time lost inside a burst is part of the burst. */
static double burst_ns(const struct diagnosis *diagnosis, const struct session_thread *thread)
{
    double total_ns = 0;
    vector_each (burst, &diagnosis->bursts.bursts)
        if (burst->episode.tid == thread->tid)
            total_ns += fmax(0, (double)burst->episode.duration_ns -
                                    (double)burst->count * diagnosis->session->sample_ns);
    return total_ns;
}

/* A hog is starved by its victim too. The one to tell of is more likely in the process that was
 * asked about, and is one that sometimes has nothing to do. */
static double likelihood_of_victim(const struct session *session,
                                   const struct session_thread *thread)
{
    return (thread->pid == session->main_pid ? 10 : 1) * (thread->summary.sleeps > 2 ? 5 : 1);
}

struct starvation {
    double queued_ns, on_cpu_ns, throttled_ns;
    uint64_t longest_ns, threads;
    struct tallies functions;
};

static void add_thread(struct diagnosis *diagnosis, const struct session_thread *thread,
                       struct starvation *all)
{
    double waited_ns = queued_ns(thread) - burst_ns(diagnosis, thread);
    double wanted_ns = waited_ns + (double)thread->summary.on_cpu_ns;
    if (waited_ns < STARVED_SHARE * wanted_ns ||
        wanted_ns <= KEEN_SHARE * (double)(thread->summary.until_ns - thread->summary.born_ns))
        return;
    all->queued_ns += waited_ns;
    all->on_cpu_ns += (double)thread->summary.on_cpu_ns;
    all->throttled_ns += (double)thread->summary.throttled_ns;
    all->longest_ns = MAX(all->longest_ns, thread->summary.longest_runnable_ns);
    all->threads++;
    /* A thread loses its CPU where it runs, so its samples say where it waits. */
    vector_each (sample, &thread->samples)
        tallies_add(&all->functions, own_function_of(&diagnosis->own, sample->stack), sample->stack,
                    likelihood_of_victim(diagnosis->session, thread) * waited_ns /
                        (double)thread->samples.count);
}

void diagnose_starvation(struct diagnosis *diagnosis)
{
    struct starvation all = {0};
    vector_each (thread, &diagnosis->session->threads)
        add_thread(diagnosis, *thread, &all);
    tallies_sort(&all.functions);
    struct tally top = tallies_at(&all.functions, 0);
    tallies_free(&all.functions);
    if (all.queued_ns < fmax(WORTH_TELLING * diagnosis->run_ns, 100e6))
        return;

    /* A storm in many threads crowds the CPUs, and is still the thing to fix. */
    double weight = 2 * all.queued_ns / diagnosis->run_ns;
    vector_each (other, &diagnosis->findings->list)
        if ((other->kind == FINDING_SYSCALLS || other->kind == FINDING_PAGE_FAULTS) &&
            other->share > STORM_SHARE)
            weight = fmin(weight, 0.9 * other->weight);
    struct finding *finding =
        diagnosis_add(diagnosis, FINDING_CPU_STARVED, top.function, top.stack);
    bool throttled = all.throttled_ns > all.queued_ns / 2;
    finding->weight = weight;
    finding->share = all.queued_ns / (all.queued_ns + all.on_cpu_ns);
    finding->share_of = "the time that its threads could run";
    finding->duration_ns = (uint64_t)all.queued_ns;
    finding->longest_ns = all.longest_ns;
    finding->count = all.threads;
    finding->count_of = "threads";
    finding->evidence =
        xasprintf("%s thread%s waited %s for a CPU and ran for %s; the longest wait was %s. %s",
                  with_commas(all.threads).text, plural(all.threads),
                  duration_text(finding->duration_ns).text,
                  duration_text((uint64_t)all.on_cpu_ns).text, duration_text(all.longest_ns).text,
                  throttled ? "It was throttled: its cgroup's CPU quota ran out."
                            : "There are more busy threads than CPUs that they may use, here or in "
                              "other processes.");
    finding->next = throttled ? xasprintf("cst trace --stalls 10ms %s", diagnosis->target)
                              : xstrdup("sudo cst sample -a -d 5s -o machine.html");
}
