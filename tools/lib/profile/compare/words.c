#include "profile/compare/words.h"

#include <math.h>

#include "base/text.h"

enum {
    ENOUGH_DEGREES = 8 /* five runs a side */
};

static void add_total(struct text *text, struct change total)
{
    text_printf(text, "the total %s by %.1f%%", total.after > total.before ? "rose" : "fell",
                100 * fabs(total.after / total.before - 1));
}

static void add_shares(struct text *text, const struct difference *difference, size_t changed)
{
    const struct function_change *first = difference->functions.items;
    struct change change = first->self.significant ? first->self : first->total;
    text_add_printable_string(text, first->name);
    text_printf(text, "%s went from %.1f%% to %.1f%%",
                first->self.significant ? "" : ", with what it calls,", 100 * change.before,
                100 * change.after);
    if (changed > 1)
        text_printf(text, ", and %zu other function%s changed", changed - 1, plural(changed - 1));
}

static char *headline_of(const struct difference *difference, bool of_fleet)
{
    size_t changed = 0;
    vector_each (function, &difference->functions)
        changed += function->self.significant || function->total.significant;
    struct text text = {0};
    if (!difference->judged) {
        text_add(&text, "No verdict: the weights are not samples, and each side is one run");
    } else if (changed) {
        text_add(&text, "Different: ");
        add_shares(&text, difference, changed);
        if (difference->total.significant) {
            text_add(&text, "; ");
            add_total(&text, difference->total);
        }
    } else if (difference->total.significant) {
        text_add(&text, "Different: ");
        add_total(&text, difference->total);
        text_add(&text, ", with no evidence that the shares changed");
    } else if (difference->total_stands_out) {
        text_add(&text, "No evidence that the shares changed, but ");
        add_total(&text, difference->total);
        text_add(&text,
                 of_fleet ? ", which may be load alone" : ", which one run a side cannot test");
    } else {
        text_add(&text, "No evidence of a difference");
    }
    text_add(&text, ".");
    return text.bytes;
}

static void note_one_run(struct difference *difference)
{
    struct notes *notes = &difference->notes;
    notes_add(notes,
              "One run a side cannot show how much runs differ by themselves (memory "
              "layout, other load, clock speed), so a difference may be the run's and not "
              "the program's, and the total is not tested. Compare two directories of five or "
              "more runs.");
    if (difference->allowance > 1)
        notes_add(notes,
                  "In place of that spread, %g samples count as one independent sample. That is "
                  "an assumption, which --allowance changes.",
                  difference->allowance);
}

static void note_limits(struct difference *difference, const struct comparison_plan *plan)
{
    struct notes *notes = &difference->notes;
    size_t before = difference->before.runs, after = difference->after.runs;
    if (!difference->judged)
        notes_add(notes,
                  "The error of a share follows from its number of samples, or from the "
                  "spread between runs, and neither is known. Compare two directories of runs, "
                  "or profiles that count samples.");
    else if (plan->of_fleet)
        notes_add(notes,
                  "Load and the mix of requests differ between times and machines, so a difference "
                  "may be theirs and not the program's, and the total is not tested. At least %g "
                  "samples count as one independent sample.",
                  difference->allowance);
    else if (before + after == 2 && plan->same_runs)
        notes_add(notes, "Both sides are from one run: this shows that they differed in it, not "
                         "that the label is the cause, nor what another run would do.");
    else if (before + after == 2)
        note_one_run(difference);
    else if (before == 1 || after == 1)
        notes_add(notes,
                  "One side is a single run, which is taken to vary as the other side's do.");
    if (before + after > 2 && before + after - 2 < ENOUGH_DEGREES)
        notes_add(notes,
                  "%zu runs say little about their own spread, so the intervals are wide. Five a "
                  "side narrow them a great deal.",
                  before + after);
}

void compare_add_words(struct difference *difference, const struct comparison_plan *plan)
{
    difference->headline = headline_of(difference, plan->of_fleet);
    double widest = 0;
    vector_each (function, &difference->functions)
        widest = fmax(widest, fmax(-function->self.low, function->self.high));
    if (difference->judged && !difference->different)
        notes_add(&difference->notes,
                  "No evidence is not proof of no change: a function's own share may have moved "
                  "by up to %.1f points.",
                  100 * widest);
    note_limits(difference, plan);
}
