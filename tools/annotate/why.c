#include "annotate/why.h"

#include <unistd.h>

#include "annotate/callgrind/simulation.h"
#include "annotate/mca/loop_model.h"
#include "base/process/child.h"

/* A job in the background would be stopped if it read from the terminal. */
static bool can_ask(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO) &&
           (foreground < 0 || foreground == getpgrp());
}

static bool user_agrees(void)
{
    fputs("cst annotate: to find cache misses and mispredicted branches, Valgrind has to run the\n"
          "command again. Whatever the command sends, adds or changes then happens twice.\n"
          "Run it again? [y/N] ",
          stderr);
    char *result = NULL;
    size_t size = 0;
    bool agrees = getline(&result, &size, stdin) > 0 && rpmatch(result) == 1;
    free(result);
    return agrees;
}

/* NULL if it may go ahead. cst runs no command that the user did not type, and repeats none
 * without consent. */
static const char *objection_to_simulating(const struct samples *samples,
                                           const struct annotate_options *options)
{
    if (options->no_simulation)
        return "--no-simulation was given";
    if (!samples->run && !options->target.argv)
        return "that takes the command, as in `cst annotate --why --simulate run.cst -- COMMAND`";
    if (!target_is_launched(&options->target))
        return "that takes a command of its own, as in `cst annotate --why --simulate -- COMMAND`";
    if (samples->run && samples->run->end == RUN_INTERRUPTED)
        return "the run was interrupted";
    char *valgrind = child_find_program("valgrind");
    bool installed = valgrind;
    free(valgrind);
    if (!installed)
        return "valgrind is not installed (package valgrind)";
    if (!options->simulate && !(can_ask() && user_agrees()))
        return "that takes a second run of the command, which --simulate allows";
    return NULL;
}

static void simulate(struct annotation *annotation, struct evidence *evidence,
                     const struct samples *samples, const struct annotate_options *options)
{
    const char *objection = objection_to_simulating(samples, options);
    if (objection) {
        notes_add(annotation->notes, "Caches and branches were not simulated: %s.", objection);
        return;
    }
    if (isatty(STDERR_FILENO))
        fputs("cst annotate: running the command under Valgrind, which is slow.\n", stderr);
    const struct profile *profile = samples->profile;
    struct simulation_spec spec = {.argv = options->target.argv,
                                   .limit_ns = options->simulation_limit_ns,
                                   .sampled_ns = profile->end_ns - profile->start_ns,
                                   .first_run_wall_ns = profile->start_wall_ns,
                                   .input_offset = samples->input_offset};
    if (simulation_run(&annotation->listings, evidence, &spec, annotation->notes) && samples->run &&
        !evidence->simulated.partial)
        notes_add(annotation->notes, "The command ran twice: once sampled, and once under "
                                     "Valgrind. Cycles per iteration are "
                                     "right only if it did the same work both times.");
}

static bool covers_one_whole_run(const struct samples *samples,
                                 const struct annotate_options *options)
{
    if (samples->run)
        return target_is_launched(&options->target) && samples->run->end == RUN_TARGET_ENDED;
    return options->target.argv && !options->remote && options->inputs.strings.count == 1 &&
           !selects_a_part(options) && !samples->profile->windowed;
}

void why_find(struct annotation *annotation, const struct samples *samples,
              const struct annotate_options *options)
{
    size_t count = annotation->listings.all.count;
    struct evidence *evidence = xcalloc(count, sizeof *evidence);
    struct reasons_options weighing = {.weight_is_time = samples->profile->weight_is_time,
                                       .same_work = covers_one_whole_run(samples, options)};
    if (weighing.weight_is_time && !pmu_evidence_has_cycles(samples->pmu))
        weighing.cycle_ns = reasons_measure_cycle_ns();
    annotation->verdicts = xcalloc(count, sizeof *annotation->verdicts);
    if (!pmu_evidence_is_enough(samples->pmu))
        simulate(annotation, evidence, samples, options);
    for (size_t i = 0; i < count; i++) {
        struct listing *listing = &annotation->listings.all.items[i];
        pmu_evidence_count(samples->pmu, listing, &evidence[i].measured);
        loop_models_make(listing, &evidence[i], options->cpu, annotation->notes);
        reasons_find(listing, &evidence[i], &weighing, &annotation->verdicts[i], annotation->notes);
        loop_models_free(&evidence[i]);
        free(evidence[i].measured.by_index);
        free(evidence[i].simulated.by_index);
    }
    free(evidence);
}

void why_free(struct annotation *annotation)
{
    for (size_t i = 0; annotation->verdicts && i < annotation->listings.all.count; i++)
        verdicts_free(&annotation->verdicts[i]);
    free(annotation->verdicts);
}
