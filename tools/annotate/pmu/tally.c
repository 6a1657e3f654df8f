#include "annotate/pmu/tally.h"

#include <math.h>
#include <string.h>

/* Of the target's time, on kinds of core that lack an event, and of its samples that are inexact.
 */
#define NEGLIGIBLE_SHARE 0.05

enum {
    PERIODS_THAT_MUST_FIRE = 20
};

void pmu_tally_free(struct pmu_tally *tally)
{
    vector_each (event, &tally->events)
        idmap_free(&event->by_frame, free);
    vector_free(&tally->events);
}

void pmu_tally_add(struct tallied_event *event, const struct stack_table *table, stack_id stack,
                   bool exact)
{
    event->samples++;
    event->exact_samples += exact;
    if (stack != EMPTY_STACK)
        ++*(uint64_t *)idmap_ensure(&event->by_frame, stack_table_leaf(table, stack),
                                    sizeof(uint64_t));
}

/* No program runs without one miss of each sort, so 0 means that nothing is behind the counter. */
enum event_outcome tallied_event_outcome(const struct tallied_event *event)
{
    if (!event->target_ns)
        return EVENT_NOT_NEEDED;
    if (!event->running_ns)
        return EVENT_NEVER_RAN;
    if (!event->counted && !event->samples)
        return EVENT_READ_ZERO;
    if (!event->samples &&
        event->counted > PERIODS_THAT_MUST_FIRE * event->choice.attr.sample_period)
        return EVENT_NEVER_FIRED;
    return EVENT_WORKED;
}

/* The records are believed, and not precise_ip: Arm's driver accepts any and ignores it. */
bool tallied_event_skids(const struct tallied_event *event)
{
    return (double)event->exact_samples < (1 - NEGLIGIBLE_SHARE) * (double)event->samples;
}

static bool serves(const struct tallied_event *event, enum pmu_role role)
{
    return event->choice.role == role && tallied_event_outcome(event) == EVENT_WORKED;
}

/* Each kind of core that has any event has cycles, so these tell the target's whole time. */
bool pmu_tally_has(const struct pmu_tally *tally, enum pmu_role role)
{
    double covered_ns = 0, all_ns = 0;
    vector_each (event, &tally->events) {
        if (serves(event, role))
            covered_ns += (double)event->target_ns;
        if (event->choice.role == ROLE_CYCLES)
            all_ns += (double)event->target_ns;
    }
    return covered_ns > 0 && covered_ns >= (1 - NEGLIGIBLE_SHARE) * all_ns;
}

/* An event that was multiplexed is taken to have gone on at the same rate meanwhile. */
static double scale_of(const struct tallied_event *event)
{
    return event->running_ns < event->target_ns
               ? (double)event->target_ns / (double)event->running_ns
               : 1;
}

static double *count_of(struct instruction_counts *counts, enum pmu_role role)
{
    double *const fields[ROLE_COUNT] = {
        [ROLE_CYCLES] = &counts->cycles,
        [ROLE_INSTRUCTIONS] = &counts->executions,
        [ROLE_FIRST_LEVEL_MISSES] = &counts->first_level_misses,
        [ROLE_LAST_LEVEL_MISSES] = &counts->last_level_misses,
        [ROLE_INSTRUCTION_MISSES] = &counts->instruction_misses,
        [ROLE_MISPREDICTIONS] = &counts->mispredictions,
    };
    return fields[role];
}

static bool is_in_module(const struct listing *listing, frame_id frame)
{
    const struct stack_table *table = listing->table;
    const struct module *module = stack_table_module_of(table, frame);
    return strcmp(stack_table_string(table, module->path), listing->module) == 0 &&
           strcmp(stack_table_string(table, module->build_id), listing->build_id ?: "") == 0;
}

/* Only misses of data and of branches are blamed on one instruction. */
static bool blames(const struct tallied_event *event)
{
    return serves(event, ROLE_FIRST_LEVEL_MISSES) || serves(event, ROLE_LAST_LEVEL_MISSES) ||
           serves(event, ROLE_MISPREDICTIONS);
}

static bool blames_exactly(const struct pmu_tally *tally)
{
    bool any = false;
    vector_each (event, &tally->events) {
        if (blames(event) && tallied_event_skids(event))
            return false;
        any |= event->exact_samples > 0;
    }
    return any;
}

/* `at_offset` leads from an offset in the listing's file to that instruction's counts. Where some
 * events skid, the reader moves all counts back, so an exact one is given a skid of one. */
static void spread_event(const struct tallied_event *event, const struct listing *listing,
                         const struct idmap *at_offset, const struct count_evidence *evidence)
{
    bool skidded = !evidence->precise && blames(event) && !tallied_event_skids(event);
    double weight = (double)event->choice.attr.sample_period * scale_of(event);
    idmap_each (slot, &event->by_frame) {
        struct instruction_counts *counts =
            idmap_get(at_offset, stack_table_frame(listing->table, slot->key)->offset);
        if (!counts || !is_in_module(listing, slot->key))
            continue;
        counts += skidded && counts + 1 < evidence->by_index + listing->instructions.count;
        *count_of(counts, event->choice.role) += weight * (double)*(uint64_t *)slot->value;
    }
}

double pmu_tally_total(const struct pmu_tally *tally, enum pmu_role role)
{
    double total = 0;
    vector_each (event, &tally->events)
        if (serves(event, role))
            total += (double)event->counted * scale_of(event);
    return pmu_tally_has(tally, role) ? total : NAN;
}

void pmu_tally_count(const struct pmu_tally *tally, const struct listing *listing,
                     struct count_evidence *evidence)
{
    *evidence =
        (struct count_evidence){.source = SOURCE_MEASURED,
                                .precise = blames_exactly(tally),
                                .total_executions = pmu_tally_total(tally, ROLE_INSTRUCTIONS)};
    bool known[ROLE_COUNT], any = false;
    for (enum pmu_role role = 0; role < ROLE_COUNT; role++)
        any |= known[role] = pmu_tally_has(tally, role);
    if (!any)
        return;

    evidence->by_index = xcalloc(listing->instructions.count, sizeof *evidence->by_index);
    struct idmap at_offset = {0};
    for (size_t i = 0; i < listing->instructions.count; i++) {
        idmap_put(&at_offset, listing->instructions.items[i].offset, &evidence->by_index[i]);
        for (enum pmu_role role = 0; role < ROLE_COUNT; role++)
            *count_of(&evidence->by_index[i], role) = known[role] ? 0 : NAN;
    }
    vector_each (event, &tally->events)
        if (tallied_event_outcome(event) == EVENT_WORKED)
            spread_event(event, listing, &at_offset, evidence);
    idmap_free(&at_offset, NULL);
}
