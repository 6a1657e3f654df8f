/* What the PMU's evidence rests on, and what it lacks. */
#include <string.h>

#include "annotate/pmu/tally.h"
#include "base/text.h"

#define MULTIPLEXED_BELOW 0.95

/* Makes "a, b" of "a", or "b" of NULL. Takes `item` over. */
static void append(char **list, char *item)
{
    char *longer = *list ? xasprintf("%s, %s", *list, item) : xstrdup(item);
    free(*list);
    free(item);
    *list = longer;
}

static void note_list(struct notes *notes, const char *heading, char *list)
{
    if (list)
        notes_add(notes, "%s: %s.", heading, list);
    free(list);
}

/* "mispredicted branches on cpu_atom (DETAIL)", or without a detail the event's name. */
static char *label(const struct pmu_choice *choice, const char *detail)
{
    const char *role = pmu_role_name(choice->role);
    const char *on = choice->kind ? " on " : "", *kind = choice->kind ? choice->kind->name : "";
    detail = detail ?: choice->name;
    if (strcmp(detail, role) == 0)
        return xasprintf("%s%s%s", role, on, kind);
    return xasprintf("%s%s%s (%.*s)", role, on, kind, (int)strcspn(detail, ":"), detail);
}

static void note_totals(const struct pmu_tally *tally, struct notes *notes)
{
    char *totals = NULL;
    for (enum pmu_role role = 0; role < ROLE_COUNT; role++)
        if (pmu_tally_has(tally, role))
            append(&totals,
                   xasprintf("%s %s", with_commas((uint64_t)pmu_tally_total(tally, role)).text,
                             pmu_role_name(role)));
    note_list(notes, "Counted in all of the target's user mode", totals);
}

static void note_measured(const struct pmu_tally *tally, struct notes *notes)
{
    char *exact = NULL, *skidding = NULL, *rare = NULL;
    double least_share = 1;
    vector_each (event, &tally->events) {
        if (tallied_event_outcome(event) != EVENT_WORKED ||
            !pmu_tally_has(tally, event->choice.role))
            continue;
        char **sampled = tallied_event_skids(event) ? &skidding : &exact;
        append(event->samples ? sampled : &rare, label(&event->choice, NULL));
        double share = (double)event->running_ns / (double)event->target_ns;
        least_share = share < least_share ? share : least_share;
    }
    note_list(notes, "Measured at the very instruction", exact);
    note_list(notes, "Measured with skid, so some instructions after the cause", skidding);
    note_list(notes, "Measured, and too rare for a single sample", rare);
    if (least_share < MULTIPLEXED_BELOW)
        notes_add(notes,
                  "The PMU's events took turns on its counters, one for only %.0f%% of the time. "
                  "Their counts are scaled up.",
                  100 * least_share);
}

static bool was_chosen(const struct pmu_tally *tally, const struct pmu_choice *wanted)
{
    vector_each (event, &tally->events)
        if (event->choice.role == wanted->role && event->choice.kind == wanted->kind)
            return true;
    return false;
}

static void note_missing(const struct pmu_tally *tally, struct notes *notes)
{
    static const char *const causes[] = {
        [EVENT_NEVER_RAN] = "it never got a counter",
        [EVENT_READ_ZERO] = "its counter stayed at 0",
        [EVENT_NEVER_FIRED] = "it counted, but gave no samples",
    };
    char *missing = NULL;
    vector_each (event, &tally->events) {
        const char *cause = causes[tallied_event_outcome(event)];
        if (cause)
            append(&missing, label(&event->choice, cause));
    }
    vector_each (cycles, &tally->events) { /* one for each kind of core */
        if (cycles->choice.role != ROLE_CYCLES || !cycles->target_ns)
            continue;
        struct pmu_choice wanted = {.kind = cycles->choice.kind};
        for (; wanted.role < ROLE_COUNT; wanted.role++)
            if (!was_chosen(tally, &wanted))
                append(&missing, label(&wanted, "no such event opens here"));
    }
    note_list(notes, "Not measured", missing);
}

void pmu_tally_describe(const struct pmu_tally *tally, struct notes *notes)
{
    note_totals(tally, notes);
    note_measured(tally, notes);
    note_missing(tally, notes);
    if (tally->lost)
        notes_add(notes, "Lost: %s sample%s of the PMU's events, so measured counts are too low.",
                  with_commas(tally->lost).text, plural(tally->lost));
    if (tally->throttled)
        notes_add(notes,
                  "The kernel throttled the PMU's events %s time%s, so measured counts are too "
                  "low (perf_event_max_sample_rate).",
                  with_commas(tally->throttled).text, plural(tally->throttled));
}
