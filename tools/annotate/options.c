#include "annotate/options.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "cli/report.h"
#include "core/elf_file.h"
#include "query/inputs.h"

static const char DESCRIPTION[] =
    "Shows a function's source and instructions, with the samples of each: from a recording or a "
    "pprof file, or from a program that it samples. Without FUNCTION it takes the hottest. "
    "Samples skid: they often land just after the instruction that was slow. --why looks for that "
    "instruction and for the cause, and says whether each was measured, simulated or modelled.";

static const char OVERHEAD[] =
    "That of `cst sample`, at four times the rate and without stacks. The second run "
    "that --simulate allows is under Valgrind, and some 20 to 100 times slower.";

static const struct example EXAMPLES[] = {
    {"cst annotate -- ./program", "Sample a command, and show its hottest function."},
    {"cst annotate parse run.cst", "Show one function of a recording."},
    {"cst annotate parse -p 4107 -d 5s", "Sample a running process for five seconds."},
    {"cst annotate --why parse -- ./program", "Find out why its hot instructions are slow."},
    {"cst annotate --why --simulate -- ./program", "The same, with simulated caches and branches."},
    {"cst annotate --binary build/ --source-dir src/ run.cst", "Read a recording from elsewhere."},
    {0},
};

static void read_command_line(struct annotate_options *options, int argc, char **argv)
{
    const struct option_spec specs[] = {
        {0, "why", NULL, option_flag, &options->why,
         "give the likely reasons for the hot instructions"},
        {0, "simulate", NULL, option_flag, &options->simulate,
         "with --why, run the command a second time, under Valgrind, unless a PMU measured enough "
         "(default: ask on a terminal, and otherwise do not)"},
        {0, "no-simulation", NULL, option_flag, &options->no_simulation,
         "with --why, do not run the command a second time, and do not ask"},
        {0, "simulate-for", "TIME", option_duration, &options->simulation_limit_ns,
         "with --why, stop the simulated run after this long (default: 30s)"},
        {0, "cpu-model", "NAME", option_string, &options->cpu,
         "with --why, the processor for llvm-mca to model, such as znver3 (default: this one)"},
        {0, "top", "N", option_positive, &options->top, "show the N hottest functions"},
        {0, "all", NULL, option_flag, &options->all, "show cold instructions too"},
        {0, "width", "COLUMNS", option_positive, &options->width,
         "from 130, source stands beside the instructions (default: the terminal's)"},
        {0, "binary", "PATH", option_strings, &options->binaries,
         "a copy of the program or library, or a directory of them; may repeat"},
        {0, "source-dir", "DIR", option_strings, &options->source_directories,
         "look for source files here first; may repeat"},
        {'e', "event", "EVENT", option_string, &options->sampler.event,
         "what to sample (default: cpu-clock)"},
        {'F', "freq", "HZ", option_positive, &options->sampler.frequency_hz,
         "samples for each second of CPU time (default: 4000, or 1000 without perf_event)"},
        {'c', "count", "N", option_positive, &options->sampler.period,
         "instead of a rate, one sample for exactly every N events"},
        {0, "json", NULL, option_flag, &options->json, "give the result as JSON"},
        {'o', "output", "FILE", option_strings, &options->outputs,
         "write it as .txt, .json, .html or .afdo (a profile for clang); may repeat"},
        {0},
    };
    const struct command command = {
        .name = "annotate",
        .summary = "which instruction, and why?",
        .description = DESCRIPTION,
        .overhead = OVERHEAD,
        .options = specs,
        .takes_title = true,
        .examples = EXAMPLES,
        .operands = "[FUNCTION]",
        .files = &options->inputs,
        .shared_options = query_options_table(&options->asked),
    };
    options_parse(&command, argc, argv, &options->target);
}

static bool watches_existing(const struct target_spec *target)
{
    return target->pids.ids.count || target_is_system_wide(target);
}

/* That a file has the name does not settle it: a program is often called after its function. */
static bool names_samples(const struct annotate_options *options, const char *word)
{
    static const char *const extensions[] = {".cst",  ".gz",     ".pb", ".pprof",
                                             ".prof", ".folded", ".db"};
    for (size_t i = 0; i < ARRAY_LENGTH(extensions); i++)
        if (has_extension(word, extensions[i]))
            return true;
    if (access(word, F_OK) != 0)
        return false;
    bool nothing_else = options->inputs.strings.count == 1 && !options->target.argv &&
                        !watches_existing(&options->target) && !options->asked.remote.server;
    return nothing_else || strchr(word, '/') || input_is_recording(word);
}

static bool is_program(const char *path)
{
    struct elf_file *file = elf_file_open(path);
    bool is_elf = file != NULL;
    elf_file_close(file);
    return is_elf;
}

static void take_function(struct annotate_options *options)
{
    const char **words = options->inputs.strings.items;
    if (options->inputs.strings.count && !names_samples(options, words[0])) {
        options->function = words[0];
        memmove(words, words + 1, --options->inputs.strings.count * sizeof *words);
    }
    vector_each (input, &options->inputs.strings)
        if (is_program(*input))
            report_usage("'%s' is a program, not a recording. To run it, put -- before it", *input);
}

static void check_stored(const struct annotate_options *options)
{
    const struct sampler_options *sampler = &options->sampler;
    if (watches_existing(&options->target))
        report_usage("give either a recording or something to watch, not both");
    if (options->target.argv && (!options->why || options->no_simulation))
        report_usage("beside a recording, a command is only there for --why to simulate");
    if (sampler->event || sampler->frequency_hz || sampler->period || options->target.duration_ns)
        report_usage("-e, -F, -c and -d are for sampling. In a recording, select with --metric, "
                     "--from and --to");
    if (options->remote && options->inputs.strings.count > 1)
        report_usage("a fleet's database cannot be read together with other files");
}

static void check_live(const struct annotate_options *options)
{
    const struct query_options *asked = &options->asked;
    if (!options->target.argv && !watches_existing(&options->target))
        report_usage("nothing to annotate. Try `cst annotate FUNCTION run.cst` or `cst annotate "
                     "FUNCTION -- COMMAND`; `cst annotate --help` has examples.");
    if (options->sampler.frequency_hz && options->sampler.period)
        report_usage("give either a rate (-F) or a period (-c), not both");
    if (selects_a_part(options) || asked->metric || asked->unit ||
        asked->request_tables.strings.count || asked->request_logs.strings.count)
        report_usage("--where, --from, --to, --metric, --unit and --requests select from a "
                     "recording. `cst sample -o run.cst` makes one");
}

static void check_why(const struct annotate_options *options)
{
    if (options->simulate && options->no_simulation)
        report_usage("give either --simulate or --no-simulation, not both");
    if (!options->why && (options->simulate || options->no_simulation ||
                          options->simulation_limit_ns || options->cpu))
        report_usage("--simulate, --no-simulation, --simulate-for and --cpu-model go with --why");
}

static void check_exist(const struct string_list *paths, const char *option)
{
    vector_each (path, &paths->strings)
        if (access(*path, F_OK) != 0)
            report_usage("%s: cannot read '%s': %m", option, *path);
}

/* To the listing, --symbols is --binary. Only a fleet's database needs it for names as well. */
static void find_remote(struct annotate_options *options)
{
    const char *path = options->inputs.strings.count ? options->inputs.strings.items[0] : NULL;
    check_exist(&options->asked.symbols, "--symbols");
    vector_each (directory, &options->asked.symbols.strings)
        vector_push(&options->binaries.strings, *directory);
    if (!path || !fleet_store_is_sqlite(path))
        options->asked.symbols.strings.count = 0;
    options->remote = query_options_remote(&options->asked, path);
}

void annotate_options_parse(struct annotate_options *options, int argc, char **argv)
{
    read_command_line(options, argc, argv);
    take_function(options);
    check_exist(&options->binaries, "--binary");
    check_exist(&options->source_directories, "--source-dir");
    find_remote(options);
    options->query = query_options_query(&options->asked, &options->inputs);
    if (is_of_stored_samples(options))
        check_stored(options);
    else
        check_live(options);
    check_why(options);
}

bool selects_a_part(const struct annotate_options *options)
{
    const struct query_options *asked = &options->asked;
    return asked->where.conditions.count || asked->from.kind || asked->to.kind;
}

void annotate_options_free(struct annotate_options *options)
{
    query_options_free(&options->asked);
    vector_free(&options->inputs.strings);
    vector_free(&options->binaries.strings);
    vector_free(&options->source_directories.strings);
    vector_free(&options->outputs.strings);
    vector_free(&options->target.pids.ids);
}
