/* What a profile leaves out or gets wrong, said beside it. */
#include <math.h>

#include "core/perf.h"
#include "models/sample/state.h"

/* The kernel splits CPU time into user and system by its tick, a few hundred times a second. */
#define CPU_TIME_WORTH_SPLITTING_NS 20e6

static const char *topic_of(const struct sampler *sampler)
{
    return sampler->profile->weight_is_time ? "cpu" : NULL;
}

/* Without this, 30% of what was seen could be mistaken for 30% of the program. */
static void note_hidden_kernel(const struct sampler *sampler, struct notes *notes)
{
    const struct event *event = sampler->plan.events.events.items;
    const struct run *run = recorder_result(sampler->recorder);
    if (perf_kernel_allowed() && !event->attr.exclude_kernel)
        return;
    const char *why =
        event->attr.exclude_kernel ? "the event asks for user mode" : perf_restriction();
    double cpu_ns = (double)(run->user_ns + run->system_ns);
    if (run->cpu_time_known && cpu_ns >= CPU_TIME_WORTH_SPLITTING_NS)
        notes_add_on(notes, topic_of(sampler),
                     "Not seen: the kernel, where %.0f%% of the CPU time went (%s). Shares are of "
                     "user mode alone.",
                     100 * (double)run->system_ns / cpu_ns, why);
    else
        notes_add_on(notes, topic_of(sampler),
                     "Not seen: the kernel (%s). Shares are of user mode alone.", why);
}

static void note_ptrace(const struct sampler *sampler, struct notes *notes)
{
    notes_add_on(notes, topic_of(sampler),
                 "Sampled on the CPU clock with ptrace, not perf_event (%s): each sample stops its "
                 "thread for some tens of microseconds.",
                 perf_user_allowed() ? "--source asked for it" : perf_restriction());
    notes_add_on(notes, topic_of(sampler),
                 "Not seen: kernel stacks (a system call's time goes to its caller), and threads "
                 "that live for only a few milliseconds.");
    if (sampler->options.call_graph == CALL_GRAPH_FRAME_POINTERS)
        notes_add_on(notes, topic_of(sampler),
                     "--call-graph fp needs perf_event, so copies of the stack were unwound.");
}

static void note_unsampled(const struct sampler *sampler, struct notes *notes)
{
    const struct profile *profile = sampler->profile;
    if (profile->total.unsampled <= 0 || profile_bias(profile) < NOTABLE_BIAS ||
        sampler->options.period_built_in)
        return;
    const char *remedy = sampler->plan.by_ptrace   ? "`cst doctor` says how to get perf_event"
                         : sampler->options.period ? "`cst sample` with a smaller -c narrows them"
                                                   : "`cst sample` with a higher -F narrows them";
    double whole = (double)profile->total.weight + sampler->left_over;
    double covered = floor(100 * fmax(0, 1 - profile->total.unsampled / whole));
    notes_add_on(notes, topic_of(sampler),
                 "The samples cover %s%.0f%% of the %s %s, since %s. A function may be missing, "
                 "and the intervals are wider to allow for that. %s.",
                 covered < 90 ? "only " : "", covered,
                 profile_weight_text(profile, round(whole)).text,
                 profile->weight_is_time ? "of CPU time" : profile->event,
                 sampler->plan.by_ptrace
                     ? "ptrace misses brief threads and processes, and falls behind when cst "
                       "itself waits for a CPU"
                     : "a new thread or process gets none in its first period",
                 remedy);
}

/* No margin of error shows lockstep: it makes the samples agree with one another. */
static void note_exact_period(const struct sampler *sampler, struct notes *notes)
{
    const struct sampler_options *options = &sampler->options;
    if (sampler->plan.by_ptrace || sampler->plan.period == 1 || options->period_built_in)
        return;
    if (options->period || options->no_jitter)
        notes_add_on(notes, topic_of(sampler),
                     "Exact period: work that repeats in step with it is always caught at the same "
                     "point. To check, run again %s.",
                     options->period ? "with another -c, such as a prime" : "without --no-jitter");
}

static void note_losses(const struct sampler *sampler, struct notes *notes)
{
    const struct profile *profile = sampler->profile;
    if (profile->lost)
        notes_add_on(
            notes, topic_of(sampler),
            "Lost: %s sample%s, because a ring buffer was full. The rest may not be typical; "
            "sample less often (-F, -c).",
            with_commas(profile->lost).text, plural(profile->lost));
    if (profile->throttled)
        notes_add_on(notes, topic_of(sampler),
                     "The kernel throttled sampling %s time%s, so busy stretches have too few "
                     "samples; sample less often (-F, -c).",
                     with_commas(profile->throttled).text, plural(profile->throttled));
}

static void note_truncation(const struct sampler *sampler, struct notes *notes)
{
    uint64_t too_deep = sampler->ends[UNWIND_OUT_OF_COPY] - sampler->short_copies;
    uint64_t unclear = sampler->ends[UNWIND_NO_WAY] + sampler->ends[UNWIND_NEEDS_REGISTER];
    bool by_ptrace = sampler->plan.by_ptrace;
    uint32_t copied = sampler_stack_bytes(sampler);
    if (!by_ptrace && sampler->options.call_graph == CALL_GRAPH_FRAME_POINTERS)
        notes_add_on(notes, topic_of(sampler),
                     "Not seen: the callers of code without frame pointers (--call-graph fp).");
    if (too_deep && !copied)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, deeper than the kernel walks. Try --call-graph dwarf.",
                     with_commas(too_deep).text, plural(too_deep));
    else if (too_deep)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, reaching past the %s bytes that could be copied. %s",
                     with_commas(too_deep).text, plural(too_deep), with_commas(copied).text,
                     copied < STACK_BYTES_MAX ? "Try --stack-size 65528."
                     : by_ptrace
                         ? "That is the most that --stack-size allows."
                         : "That is the most that --stack-size allows; code built with "
                           "-fno-omit-frame-pointer can be followed further with --call-graph fp.");
    if (sampler->short_copies)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, where the copy stopped early, at a page that was "
                     "untouched, swapped out or not mapped. A larger copy would not help%s.",
                     with_commas(sampler->short_copies).text, plural(sampler->short_copies),
                     sampler->profile->weight_is_time
                         ? "; --source fallback reads every page that is mapped"
                         : "");
    if (unclear)
        notes_add_on(notes, topic_of(sampler),
                     "Truncated: %s stack%s, at code that has no unwinding rules or frame pointer.",
                     with_commas(unclear).text, plural(unclear));
}

void sampler_add_notes(const struct sampler *sampler)
{
    struct notes *notes = recorder_notes(sampler->recorder);
    if (sampler->plan.by_ptrace)
        note_ptrace(sampler, notes);
    else if (!sampler->options.kernel_accounted_for)
        note_hidden_kernel(sampler, notes);
    note_exact_period(sampler, notes);
    note_unsampled(sampler, notes);
    note_losses(sampler, notes);
    note_truncation(sampler, notes);
}
