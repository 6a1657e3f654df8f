/* cst dump: what is every thread doing right now?
 *
 * A debugger answers this by stopping the whole process. This tool watches it for a moment instead,
 * with the same samplers as the other tools, and ends as soon as each thread has been seen once.
 */
#include <unistd.h>

#include "cli/options.h"
#include "cli/report.h"
#include "dump/dump.h"
#include "dump/stops.h"

#define SURE_NS (4 * NS_PER_MS)
#define TICK_NS (2 * NS_PER_MS)
#define CHECK_PERIOD_NS (15 * NS_PER_MS)
/* A thread that is waited for gets this long to be seen too. */
#define SHORTEST_RUN_NS (25 * NS_PER_MS)

enum {
    OFFCPU_SAMPLES = 64,
    /* It gives up on the remaining threads if their number has not gone down in this many checks.
     * A limit in time could run out while cst itself was waiting for a CPU. */
    PATIENCE_CHECKS = 40
};

static struct {
    struct target_spec target;
    bool json;
} options;

static const struct command command = {
    .name = "dump",
    .summary = "what is every thread doing right now?",
    .description = "Shows each thread's state and stack, and for one that waits, what it waits in "
                   "and for whom. Threads with equal stacks are shown together, and so are parked "
                   "goroutines. With -d it watches for that long first, and so can also say how "
                   "long each wait has lasted. One moment may not be typical: use `cst top` or "
                   "`cst triage` to see more.",
    .overhead = "That of `cst sample --wall`, for a few hundredths of a second. The process is "
                "never stopped as a whole, and a sleeping thread is not woken. A running thread "
                "that perf_event cannot sample is stopped with ptrace for some tens of "
                "microseconds.",
    .takes_stacks = true,
    .takes_title = true,
    .options =
        (const struct option_spec[]){
            {0, "json", NULL, option_flag, &options.json,
             "write JSON, with an entry for each thread"},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cst dump -p 4107", "See where a process hangs, and who has what it waits for."},
            {"cst dump -p postgres --json", "Dump a whole service, for a script."},
            {"cst dump -d 30s -- ./tests", "Dump and end a command if it takes over 30 seconds."},
            {0},
        },
};

struct dump_job {
    struct recorder *recorder;
    struct stacks *stacks;
    struct thread_states *states;
    struct stops *stops; /* or NULL */
    struct dump dump;
    size_t fewest_unseen;
    unsigned checks_without_progress;
    bool is_listed; /* a later list could find the earliest samples too old */
};

static void stop_once_all_are_seen(uint64_t now_ns, void *context)
{
    struct dump_job *job = context;
    uint64_t elapsed_ns = now_ns - recorder_result(job->recorder)->start_ns;
    uint64_t duration_ns = options.target.duration_ns;
    if (job->is_listed || elapsed_ns < SHORTEST_RUN_NS ||
        elapsed_ns + THREAD_STATE_FRESH_NS / 2 < duration_ns)
        return;
    recorder_catch_up(job->recorder);
    thread_states_list(job->states, now_ns, &job->dump.threads);
    bool stopping = job->stops && stops_under_way(job->stops); /* that thread may look asleep */
    size_t unseen = 0;
    vector_each (state, &job->dump.threads.states) {
        unseen += !state->seen;
        if (!state->seen && state->running && job->stops)
            stops_ask(job->stops, state->pid, state->tid);
    }
    if (unseen < job->fewest_unseen) {
        job->fewest_unseen = unseen;
        job->checks_without_progress = 0;
    }
    job->is_listed = !duration_ns &&
                     ((!unseen && !stopping) || ++job->checks_without_progress > PATIENCE_CHECKS);
    if (job->is_listed)
        recorder_stop(job->recorder);
}

static int run(struct dump_job *job, struct error *error)
{
    if (recorder_open(job->recorder, error) < 0 || recorder_run(job->recorder, error) < 0)
        return -1;
    const struct run *run = recorder_result(job->recorder);
    struct dump *dump = &job->dump;
    if (!job->is_listed)
        thread_states_list(job->states, run->end_ns, &dump->threads);
    dump_add_parked(dump, job->stacks);
    stacks_name_all(job->stacks);
    dump->time_wall_ns = run->start_wall_ns + (run->end_ns - run->start_ns);
    FILE *stream = report_default_fd(&options.target) == STDOUT_FILENO ? stdout : stderr;
    (options.json ? dump_write_json : dump_write_text)(dump, stream);
    return fflush(stream) == 0 && !ferror(stream) ? 0 : error_errno(error, "cannot write the dump");
}

int main(int argc, char **argv)
{
    struct target_spec *target = &options.target;
    options_parse(&command, argc, argv, target);
    options_require_target(target);
    if (target->argv && !target->duration_ns)
        report_usage("say when to dump the command, as in `cst dump -d 10s -- COMMAND`");

    struct notes notes = {0};
    struct error error;
    struct dump_job job = {.recorder = recorder_new(target, &notes), .fewest_unseen = SIZE_MAX};
    job.stacks = stacks_new(job.recorder);
    stacks_name_kernel_on_demand(job.stacks, true);
    job.dump = (struct dump){.target = target, .table = stacks_table(job.stacks), .notes = &notes};
    struct sampler *sampler = sampler_new(
        job.recorder, job.stacks,
        &(struct sampler_options){.listeners_only = true, .may_be_denied = true}, &error);
    struct waits *waits = waits_attach(job.recorder, job.stacks,
                                       &(struct waits_options){.sure_ns = SURE_NS,
                                                               .tick_ns = TICK_NS,
                                                               .offcpu_samples = OFFCPU_SAMPLES,
                                                               .other_stacks = true});
    if (sampler) {
        job.states = thread_states_attach(job.recorder, job.stacks, sampler, waits);
        job.stops = stops_add(job.recorder);
        recorder_add_timer(job.recorder, CHECK_PERIOD_NS, stop_once_all_are_seen, &job);
    }
    int status = !sampler || run(&job, &error) < 0 ? report_error(&error)
                                                   : recorder_result(job.recorder)->exit_status;
    recorder_free(job.recorder);
    dump_free(&job.dump);
    thread_states_free(job.states);
    waits_free(waits);
    sampler_free(sampler);
    stacks_free(job.stacks);
    notes_free(&notes);
    return status;
}
