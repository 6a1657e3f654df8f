/* Puts the three models on one recorder. */
#include "triage/session.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/perf.h"
#include "recorder/marks/source.h"
#include "recorder/procfs/procfs.h"

enum {
    FAULTS_PER_SAMPLE = 211, /* a prime, so as not to keep step with a loop */
    FAULT_STACK_BYTES = 16 * 1024,
    GLIMPSES = 12,
    DELAYS_READ_MAX = 256
};

#define DELAY_POLL_NS (100 * NS_PER_MS)

static void on_record(const struct record *record, void *context)
{
    struct survey *survey = context;
    if (record->kind == RECORD_FORK || record->kind == RECORD_COMM)
        survey_thread(survey, record->pid, record->tid, record->time_ns);
    if (record->source == survey->marks || record->kind == RECORD_EXIT)
        spans_add(&survey->spans, record);
    struct surveyed_thread *ended =
        record->kind == RECORD_EXIT ? idmap_remove(&survey->live, record->tid) : NULL;
    if (ended)
        survey_end_thread(survey, ended, record->time_ns);
}

/* A switch record cannot show the wait for a CPU that follows a wake-up. The scheduler's own
 * account can, but is gone once the thread has ended, so it is read as the run goes. */
static void read_queue_delays(UNUSED uint64_t now_ns, void *context)
{
    struct survey *survey = context;
    if (survey->live.count > DELAYS_READ_MAX)
        return;
    idmap_each (slot, &survey->live) {
        struct surveyed_thread *thread = slot->value;
        struct task_schedule schedule;
        if (!procfs_schedule(thread->pid, thread->tid, &schedule))
            continue;
        if (!thread->first_delay_ns)
            thread->first_delay_ns = schedule.queued_ns ?: 1;
        else if (schedule.queued_ns > thread->first_delay_ns)
            thread->queue_delay_ns = schedule.queued_ns - thread->first_delay_ns;
    }
}

static int attach_samplers(struct survey *survey, struct error *error)
{
    /* By the clock, so that samples and waits are in one unit. */
    struct sampler_options cpu = {
        .event = "cpu-clock", .on_sample = survey_add_sample, .context = survey};
    struct sampler_options faults = {.event = "page-faults",
                                     .period = FAULTS_PER_SAMPLE,
                                     .period_built_in = true,
                                     .stack_bytes = FAULT_STACK_BYTES,
                                     .kernel_accounted_for = true};
    survey->cpu_sampler = sampler_new(survey->recorder, survey->stacks, &cpu, error);
    if (!survey->cpu_sampler)
        return -1;
    sampler_profile(survey->cpu_sampler)->keeps_time = true;
    survey->profile = sampler_profile(survey->cpu_sampler);
    struct error ignored; /* the count of faults still tells of a storm */
    if (target_uses_perf(recorder_target(survey->recorder)->spec))
        survey->fault_sampler = sampler_new(survey->recorder, survey->stacks, &faults, &ignored);
    survey->faults = survey->fault_sampler ? sampler_profile(survey->fault_sampler) : NULL;
    return 0;
}

struct survey *survey_attach(struct recorder *recorder, struct error *error)
{
    const struct target_spec *target = recorder_target(recorder)->spec;
    struct survey *survey = xcalloc(1, sizeof *survey);
    survey->recorder = recorder;
    survey->run = recorder_result(recorder);
    survey->thinning = 1;
    survey->cst_pid = getpid();
    survey->sees_kernel = perf_kernel_allowed();
    survey->stacks = stacks_new(recorder);
    survey->table = stacks_table(survey->stacks);
    if (event_list_parse(&survey->events, "task-clock,context-switches,page-faults,major-faults",
                         error) < 0 ||
        attach_samplers(survey, error) < 0) {
        survey_free(survey);
        return NULL;
    }
    survey->counters =
        counters_add(recorder, target, &(struct counters_options){.events = &survey->events});
    struct waits_options waits = {.sure_ns = 2 * SURVEY_LONG_NS,
                                  .tick_ns = SURVEY_TICK_NS,
                                  .glimpses = GLIMPSES,
                                  .wakers = true};
    survey->waits = waits_attach(recorder, survey->stacks, &waits);
    waits_add_listener(survey->waits, survey_add_wait, survey);
    survey->marks = marks_source_add(recorder);
    recorder_add_sink(recorder, on_record, survey);
    recorder_add_timer(recorder, DELAY_POLL_NS, read_queue_delays, survey);
    return survey;
}

static int compare_stalls(const void *a, const void *b)
{
    return COMPARE(((const struct surveyed_stall *)a)->start_ns,
                   ((const struct surveyed_stall *)b)->start_ns);
}

void survey_finish(struct survey *survey)
{
    const struct target *target = recorder_target(survey->recorder);
    const struct source *switches = waits_switches(survey->waits);
    survey->main_pid = target->processes.ids.count ? target->processes.ids.items[0] : 0;
    waits_finish(survey->waits);
    survey->sudo_command = waits_sudo_command(survey->waits);
    idmap_each (slot, &survey->live)
        survey_end_thread(survey, slot->value, survey->run->end_ns);
    idmap_free(&survey->live, NULL);
    vector_sort(&survey->stalls, compare_stalls);
    counts_add_run(&survey->counts, counters_read(survey->counters), survey->run);
    sampler_finish(survey->cpu_sampler);
    survey->sample_ns = (double)NS_PER_S / survey->profile->rate_hz * (double)survey->thinning;
    if (switches->lost)
        notes_add(recorder_notes(survey->recorder),
                  "Lost: %s context switches. The waits among them count as running time.",
                  with_commas(switches->lost).text);
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    vector_each (each, &survey->threads) {
        vector_each (site, &(*each)->sites)
            free(site->stalls);
        vector_free(&(*each)->sites);
        vector_free(&(*each)->samples);
        free(*each);
    }
    vector_free(&survey->threads);
    vector_free(&survey->stalls);
    idmap_free(&survey->live, NULL);
    lanes_free(&survey->lanes);
    spans_free(&survey->spans);
    counts_free(&survey->counts);
    waits_free(survey->waits);
    sampler_free(survey->cpu_sampler);
    sampler_free(survey->fault_sampler);
    stacks_free(survey->stacks);
    event_list_free(&survey->events);
    free(survey);
}
