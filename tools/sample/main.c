/* cst sample: where does the CPU time go?
 *
 * Every millisecond or so of CPU time, the kernel interrupts the program and notes its stack. A
 * function's share of the samples estimates its share of the time. What is rare, brief or asleep
 * gets few samples or none: that is the price of a cost that does not depend on the program.
 */
#include <string.h>

#include "base/io/file.h"
#include "cli/options.h"
#include "cli/profile_files.h"
#include "cli/progress.h"
#include "cli/recording_option.h"
#include "cli/report.h"
#include "models/offcpu/wall.h"
#include "models/sample/sampler.h"
#include "profile/functions.h"
#include "profile/places.h"
#include "profile/summary.h"
#include "sample/recording.h"

static struct {
    struct target_spec target;
    struct sampler_options sampler;
    struct string_list outputs;
    const char *summary, *recording;
    struct extra_metrics extra;
    uint64_t top;
    bool off_cpu, wall, ignored;
} options = {.top = 15};

static int parse_stack_size(const char *argument, void *value, struct error *error)
{
    uint64_t bytes;
    if (option_positive(argument, &bytes, error) < 0)
        return -1;
    if (bytes < 8 || bytes > STACK_BYTES_MAX)
        return error_usage(error, "the kernel copies from 8 to %d bytes", STACK_BYTES_MAX);
    *(uint32_t *)value = (uint32_t)bytes;
    return 0;
}

static int parse_call_graph(const char *argument, void *value, struct error *error)
{
    static const char *const names[] = {[CALL_GRAPH_AUTO] = "auto",
                                        [CALL_GRAPH_FRAME_POINTERS] = "fp",
                                        [CALL_GRAPH_DWARF] = "dwarf",
                                        [CALL_GRAPH_NONE] = "none"};
    struct sampler_options *sampler = value;
    if (has_prefix(argument, "dwarf,")) { /* perf's way to give the size */
        sampler->call_graph = CALL_GRAPH_DWARF;
        return parse_stack_size(argument + strlen("dwarf,"), &sampler->stack_bytes, error);
    }
    for (sampler->call_graph = 0; sampler->call_graph < ARRAY_LENGTH(names); sampler->call_graph++)
        if (strcmp(argument, names[sampler->call_graph]) == 0)
            return 0;
    return error_usage(error, "'%s' is not auto, fp, dwarf or none", argument);
}

static const struct command command = {
    .name = "sample",
    .summary = "where does the CPU time go?",
    .description =
        "Takes the program's stack at intervals, writes the stacks to a file, and shows "
        "the functions that were running most often, each with its margin of error. It "
        "sees waiting only with --off-cpu or --wall, and nothing rare: use `cst trace` for that.",
    .overhead = "The rate times the cost of one sample, whatever the program does. A sample takes "
                "a few microseconds on bare metal and up to some twenty in a virtual machine. "
                "Without perf_event, ptrace stops the thread for each sample, which takes several "
                "times as long.",
    .takes_title = true,
    .options =
        (const struct option_spec[]){
            {'e', "event", "EVENT", option_string, &options.sampler.event,
             "what to sample (default: cpu-clock)"},
            {'F', "freq", "HZ", option_positive, &options.sampler.frequency_hz,
             "samples for each second of CPU time (default: 1000, or 250 without perf_event)"},
            {'c', "count", "N", option_positive, &options.sampler.period,
             "instead of a rate, one sample for exactly every N events"},
            {0, "off-cpu", NULL, option_flag, &options.off_cpu,
             "show where threads wait, in microseconds, instead of where they run"},
            {0, "wall", NULL, option_flag, &options.wall,
             "show both, so that each thread's time adds up to its lifetime"},
            {0, "no-jitter", NULL, option_flag, &options.sampler.no_jitter,
             "use the rate as given, even if the program may run in step with it"},
            {'g', "stacks", NULL, option_flag, &options.ignored, "take stacks (the default)"},
            {0, "call-graph", "MODE", parse_call_graph, &options.sampler,
             "how to find callers: dwarf unwinds a copy of the stack, fp follows frame pointers, "
             "auto (the default) does both, none neither"},
            {0, "stack-size", "BYTES", parse_stack_size, &options.sampler.stack_bytes,
             "how much of each stack to copy (default: up to 65528, as the rate allows)"},
            {'o', "output", "FILE", option_strings, &options.outputs,
             "write the profile as .folded, .svg, .html or .pb.gz (pprof), or a recording for "
             "`cst report` as .cst; may repeat (default: cst.folded)"},
            {0, "metric", "LIST", option_extra_metrics, &options.extra,
             "what a recording holds beside CPU time, waits and requests: memory, network or all"},
            {0, "summary", "FILE", option_string, &options.summary,
             "write the totals, losses and top functions as JSON"},
            {0, "top", "N", option_positive, &options.top, "show N functions (default: 15)"},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cst sample -- gzip -k big.log", "Sample a command from its start to its end."},
            {"cst sample -p 4107 -d 10s -o busy.html", "Sample a running process for ten seconds."},
            {"cst sample --wall -o all.html -- ./job", "See where the time goes, waits included."},
            {"cst sample -o run.cst -- ./server", "Record samples, waits and requests for later."},
            {"cst sample -e page-faults -- ./server", "Find the code that touches new memory."},
            {0},
        },
};

static void print_functions(const struct profile *profile, FILE *stream)
{
    struct function_list functions = functions_of(profile);
    functions_print(&functions, options.top, stream);
    vector_free(&functions.rows);
    if (!profile->total.samples)
        fprintf(stream, "  Nothing was sampled. Unless a note gives another cause, the program was "
                        "too brief, or it was waiting.\n");
}

/* Result first, then what it cannot tell, then where to go next. */
static void print_result(const struct profile *profile, const struct profile_files *files,
                         bool recorded, FILE *stream)
{
    struct text headline = {0};
    summary_headline(profile, &headline);
    char *target = report_target_name(&options.target);
    fprintf(stream, "\n%s: %s\n\n", target, headline.bytes);
    free(target);
    text_free(&headline);

    if (profile->elapsed)
        places_print(profile, options.top, stream);
    else
        print_functions(profile, stream);
    fputc('\n', stream);
    report_notes(profile->notes, stream);
    if (profile->rate_hz > 0 && !profile->elapsed && recorded)
        fprintf(stream, "Not shown: time spent waiting. `cst report --metric wait` shows that.\n");
    else if (profile->rate_hz > 0 && !profile->elapsed)
        fprintf(stream,
                "Not seen: time spent waiting. --wall and `cst trace --stalls 100ms` show that.\n");
    profile_files_print_names(files, stream);
    if (recorded)
        recording_option_print(options.recording, stream);
}

static int run(struct recorder *recorder, struct profile *profile, struct profile_files *files,
               struct error *error)
{
    if (profile_files_open(files, &options.outputs, options.summary, error) < 0 ||
        recorder_open(recorder, error) < 0)
        return -1;
    profile_files_prepare(files, profile);
    progress_attach(recorder, progress_describe_samples, profile);
    int result = recorder_run(recorder, error);
    progress_end();
    return result;
}

/* What would give `cst annotate` these samples, or others like them. */
static char *annotate_arguments(bool recorded)
{
    if (!recorded)
        return report_shared_arguments(&options.target);
    struct text word = {0};
    text_add_shell_word(&word, options.recording);
    return word.bytes;
}

/* One of `sampler` and `wall` is NULL. */
static int sample(struct recorder *recorder, struct sampler *sampler, struct wall *wall,
                  struct capture *capture, struct error *error)
{
    struct profile_files files = {0};
    char *title = report_shared_title(&options.target);
    int result = run(recorder, wall ? wall_profile(wall) : sampler_profile(sampler), &files, error);
    if (result == 0) {
        struct profile *profile = wall ? wall_finish(wall) : sampler_finish(sampler);
        profile->title = title;
        report_judge_run(recorder_result(recorder), profile->total.weight);
        bool recorded = capture && capture_finish(capture, error) == 0;
        char *arguments = wall ? NULL : annotate_arguments(recorded);
        profile->annotate_arguments = arguments;
        result = profile_files_write(&files, profile, error) < 0 || (capture && !recorded) ? -1 : 0;
        bool stdout_taken = options.target.argv || profile_files_use_stdout(&files);
        print_result(profile, &files, recorded, stdout_taken ? stderr : stdout);
        fflush(stdout);
        free(arguments);
    }
    profile_files_close(&files);
    free(title);
    return result;
}

/* Leaves `*capture` NULL if no recording was asked for. */
static int add_recording(struct capture **capture, struct recorder *recorder, struct stacks *stacks,
                         struct sampler *sampler, struct wall *wall, struct error *error)
{
    if (!options.recording)
        return 0;
    *capture = recording_option_open(options.recording, &options.outputs, recorder, stacks, error);
    if (!*capture)
        return -1;
    return add_collectors(*capture, wall ? wall_sampler(wall) : sampler,
                          wall ? wall_waits(wall) : NULL, options.extra, error);
}

static void check_elapsed_options(void)
{
    const struct sampler_options *sampler = &options.sampler;
    if (options.off_cpu && options.wall)
        report_usage("give either --off-cpu or --wall, which includes it");
    if (sampler->event)
        report_usage("--off-cpu and --wall measure time, and take no event (-e)");
    if (options.off_cpu &&
        (sampler->frequency_hz || sampler->period || sampler->call_graph || sampler->stack_bytes))
        report_usage("-F, -c, --call-graph and --stack-size are for CPU samples, and --off-cpu "
                     "takes none; try --wall");
}

int main(int argc, char **argv)
{
    options_parse(&command, argc, argv, &options.target);
    options_require_target(&options.target);
    if (options.sampler.frequency_hz && options.sampler.period)
        report_usage("give either a rate (-F) or a period (-c), not both");
    bool elapsed = options.off_cpu || options.wall;
    if (elapsed)
        check_elapsed_options();
    if (!options.outputs.strings.count)
        vector_push(&options.outputs.strings, "cst.folded");
    options.recording = recording_option_take(&options.outputs);
    if ((options.extra.memory || options.extra.network) && !options.recording)
        report_usage("--metric adds to a recording: give -o FILE.cst too");

    struct notes notes = {0};
    struct error error;
    struct recorder *recorder = recorder_new(&options.target, &notes);
    struct stacks *stacks = stacks_new(recorder);
    struct sampler *sampler =
        elapsed ? NULL : sampler_new(recorder, stacks, &options.sampler, &error);
    struct wall *wall =
        elapsed ? wall_new(recorder, stacks, options.wall ? &options.sampler : NULL, &error) : NULL;
    struct capture *capture = NULL;
    bool done = (sampler || wall) &&
                add_recording(&capture, recorder, stacks, sampler, wall, &error) == 0 &&
                sample(recorder, sampler, wall, capture, &error) == 0;
    int status = done ? recorder_result(recorder)->exit_status : report_error(&error);
    recorder_free(recorder);
    capture_free(capture);
    sampler_free(sampler);
    wall_free(wall);
    stacks_free(stacks);
    notes_free(&notes);
    return status;
}
