#include "profile/compare/difference_facts.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/compare/compare.h"

char *difference_title(const struct difference *difference)
{
    if (difference->title)
        return xstrdup(difference->title);
    struct text title = {0};
    text_printf(&title, "%s → %s", difference->before_name, difference->after_name);
    return title.bytes;
}

/* Both totals and their unit, whose first word is scaled if it is "ns" or "bytes". */
static void add_totals(struct text *text, struct change total, const char *unit)
{
    uint64_t before = (uint64_t)(total.before + 0.5), after = (uint64_t)(total.after + 0.5);
    bool whole = fmin(total.before, total.after) >= 1000;
    if (whole && strncmp(unit, "ns ", 3) == 0)
        text_printf(text, "%s → %s%s", duration_text(before).text, duration_text(after).text,
                    unit + strlen("ns"));
    else if (whole && strncmp(unit, "bytes ", 6) == 0)
        text_printf(text, "%s → %s%s", bytes_text(before).text, bytes_text(after).text,
                    unit + strlen("bytes"));
    else if (whole)
        text_printf(text, "%s → %s %s", with_commas(before).text, with_commas(after).text, unit);
    else
        text_printf(text, "%.4g → %.4g %s", total.before, total.after, unit);
}

static void add_total(struct text *text, const struct difference *difference)
{
    struct change total = difference->total;
    if (!difference->total_known) {
        text_add(text, "Total: not known.");
        return;
    }
    double percent = 100 / total.before;
    text_add(text, "Total: ");
    add_totals(text, total, difference->total_unit ?: "");
    text_printf(text, ", %+.1f%%", percent * (total.after - total.before));
    if (isnan(total.low))
        text_add(text, " (not tested).");
    else
        text_printf(text, " (%g%% interval %+.1f%% to %+.1f%%; %s).", 100 * (1 - COMPARE_ALPHA),
                    percent * total.low, percent * total.high,
                    total.significant ? "significant" : "no evidence of a change");
}

static void add_evidence(struct text *text, const char *side, const struct evidence *evidence)
{
    text_printf(text, "%s: %zu run%s", side, evidence->runs, plural(evidence->runs));
    if (evidence->counted)
        text_printf(text, ", %s sample%s", with_commas(evidence->samples).text,
                    plural(evidence->samples));
    if (evidence->spread == SPREAD_SLICES)
        text_printf(text, " in %zu time slices", evidence->parts);
    text_add(text, ".");
}

struct notes difference_facts(const struct difference *difference)
{
    struct text total = {0}, evidence = {0};
    add_total(&total, difference);
    add_evidence(&evidence, "Before", &difference->before);
    add_evidence(&evidence, " After", &difference->after);
    if (difference->judged)
        text_printf(&evidence, " Intervals are %g%% for all functions together.",
                    100 * (1 - COMPARE_ALPHA));
    struct notes facts = {0};
    vector_push(&facts.lines, total.bytes);
    vector_push(&facts.lines, evidence.bytes);
    return facts;
}
