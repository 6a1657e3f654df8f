/* cst sample: where does the CPU time go?
 *
 * Every millisecond or so of CPU time, the kernel interrupts the program and notes its stack. A
 * function's share of the samples estimates its share of the time. What is rare, brief or asleep
 * gets few samples or none: that is the price of a cost that does not depend on the program.
 *
 * The event's perf_event_attr is built by perf_attr_for, in lib/recorder/perf/attr.c.
 */
#include "cli/progress.h"
#include "cli/report.h"
#include "models/offcpu/wall.h"
#include "sample/output.h"

struct sample_job {
    const struct sample_options *options;
    struct recorder *recorder;
    struct stacks *stacks;
    struct source *source;
    struct sampler *sampler;
    struct wall *wall; /* with --off-cpu or --wall, in place of those two */
    struct sample_output output;
};

/* Asks for one event, with a record at the end of each period that holds the registers and the
 * stack. Where perf_event is not allowed, ptrace stops the thread and makes the same record. */
static int add_event(struct sample_job *job, struct error *error)
{
    struct sample_plan plan;
    if (sample_plan_make(&plan, &job->options->sampler, &job->options->target, error) < 0)
        return -1;
    job->source = plan.by_ptrace ? ptrace_source_add(job->recorder, &plan.ptrace)
                                 : perf_stream_add(job->recorder, &plan.stream);
    job->sampler = sampler_for_source(job->recorder, job->stacks, &plan, job->source);
    return 0;
}

/* For each sample: unwinds its stack, and adds its weight to that stack's total. */
static void on_record(const struct record *record, void *context)
{
    struct sample_job *job = context;
    if (record->kind != RECORD_SAMPLE || record->source != job->source)
        return;
    enum unwind_end end;
    stack_id stack = stacks_intern(job->stacks, record, &end);
    sampler_add(job->sampler, record, stack, end);
}

/* Opens the events, and lets the target run while their records fill `profile`. */
static int run(struct sample_job *job, struct profile *profile, struct error *error)
{
    if (recorder_open(job->recorder, error) < 0)
        return -1;
    profile_files_prepare(&job->output.files, profile);
    progress_attach(job->recorder, progress_describe_samples, profile);
    int result = recorder_run(job->recorder, error);
    progress_end();
    return result;
}

static int sample_cpu(struct sample_job *job, struct error *error)
{
    if (add_event(job, error) < 0)
        return -1;
    recorder_add_sink(job->recorder, on_record, job);
    if (sample_output_open(&job->output, job->sampler, NULL, error) < 0 ||
        run(job, sampler_profile(job->sampler), error) < 0)
        return -1;
    return sample_output_write(&job->output, sampler_finish(job->sampler), error);
}

/* A thread that sleeps gets no samples. So --off-cpu measures its waits, from context switches, and
 * --wall puts those in one profile with the samples. */
static int sample_elapsed(struct sample_job *job, struct error *error)
{
    const struct sampler_options *on_cpu = job->options->wall ? &job->options->sampler : NULL;
    struct wall *wall = job->wall = wall_new(job->recorder, job->stacks, on_cpu, error);
    if (!wall ||
        sample_output_open(&job->output, wall_sampler(wall), wall_waits(wall), error) < 0 ||
        run(job, wall_profile(wall), error) < 0)
        return -1;
    return sample_output_write(&job->output, wall_finish(wall), error);
}

int main(int argc, char **argv)
{
    const struct sample_options *options = sample_options_parse(argc, argv);
    struct notes notes = {0};
    struct error error;
    struct sample_job job = {.options = options,
                             .recorder = recorder_new(&options->target, &notes)};
    job.stacks = stacks_new(job.recorder);
    job.output =
        (struct sample_output){.options = options, .recorder = job.recorder, .stacks = job.stacks};

    bool elapsed = options->off_cpu || options->wall;
    int result = elapsed ? sample_elapsed(&job, &error) : sample_cpu(&job, &error);
    int status = result < 0 ? report_error(&error) : recorder_result(job.recorder)->exit_status;

    profile_files_close(&job.output.files);
    recorder_free(job.recorder);
    sample_output_free(&job.output);
    sampler_free(job.sampler);
    wall_free(job.wall);
    stacks_free(job.stacks);
    notes_free(&notes);
    return status;
}
