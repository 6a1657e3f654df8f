#include "fleet/query/notes.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"

#define SKEW_WORTH_SAYING_NS (5 * NS_PER_S)

struct short_text fleet_time_text(uint64_t wall_ns)
{
    struct short_text result = {0};
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%FT%TZ", &parts);
    return result;
}

struct short_text fleet_span_text(uint64_t length_ns)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"day", 86400}, {"hour", 3600}, {"minute", 60}};
    struct short_text result;
    double seconds = (double)length_ns / (double)NS_PER_S;
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        double count = round(10 * seconds / units[i].seconds) / 10;
        if (count >= 1) {
            snprintf(result.text, sizeof result.text, "%g %s%s", count, units[i].name,
                     count > 1 ? "s" : "");
            return result;
        }
    }
    snprintf(result.text, sizeof result.text, "%.0f s", seconds);
    return result;
}

/* From the first step that has samples to the last. */
static uint64_t sampled_ns(const struct steps *steps)
{
    uint64_t from_ns = UINT64_MAX, to_ns = 0;
    vector_each (step, &steps->all) {
        if (step->weight) {
            from_ns = step->start_ns < from_ns ? step->start_ns : from_ns;
            to_ns = step->end_ns;
        }
    }
    return to_ns ? to_ns - from_ns : 0;
}

static void note_samples(const struct fleet_tally *tally, struct fleet_result *result)
{
    if (result->profile->uncounted && result->profile->total.weight)
        return;
    double effective = profile_effective_samples(result->profile);
    uint64_t samples = result->profile->total.samples;
    result->too_few_samples = effective < FLEET_ENOUGH_SAMPLES - 0.5;
    if (effective <= 0) {
        notes_add(&result->notes, "No samples from %s to %s: %s.",
                  fleet_time_text(result->from_ns).text, fleet_time_text(result->to_ns).text,
                  tally->widest_bucket_ns ? "uploads came, and had none that match"
                                          : "no series that matches has data in that time");
        return;
    }
    if (effective < 0.8 * (double)samples)
        notes_add(&result->notes,
                  "Sampling rates differ, and are merged by weight: these %s samples are as "
                  "precise as %s of one rate.",
                  with_commas(samples).text, with_commas((uint64_t)(effective + 0.5)).text);
    if (!result->too_few_samples)
        return;
    double needed_ns = (double)sampled_ns(&tally->steps) * FLEET_ENOUGH_SAMPLES / effective;
    result->enough_range_ns = (uint64_t)ceil(fmin(needed_ns, 1e18) / 1e10 - 1e-6) * 10 * NS_PER_S;
    notes_add(&result->notes,
              "Too few samples (%s): a share may be off by %.0f points. At this rate, %s of data "
              "would give the %s that a first look needs; so would more machines.",
              with_commas(samples).text, 100 * share_margin(share_estimate(1, 2, effective)),
              fleet_span_text(result->enough_range_ns).text,
              with_commas(FLEET_ENOUGH_SAMPLES).text);
}

static void note_buckets(const struct fleet_tally *tally, struct fleet_result *result)
{
    const struct steps *steps = &tally->steps;
    uint64_t widest_ns = 0;
    vector_each (step, &steps->all)
        if (step->weight && step->end_ns - step->start_ns > widest_ns)
            widest_ns = step->end_ns - step->start_ns;
    if (result->from_ns < steps->from_ns || result->to_ns > steps->to_ns)
        notes_add(&result->notes,
                  "The range cuts a coarse bucket, which is counted whole: the result covers %s to "
                  "%s.",
                  fleet_time_text(result->from_ns).text, fleet_time_text(result->to_ns).text);
    if (tally->widest_bucket_ns > tier_width_ns[0])
        notes_add(&result->notes,
                  "Some of this time is kept in buckets of %s. A shorter burst, or one that lies "
                  "across two, is diluted and may go unseen.",
                  fleet_span_text(tally->widest_bucket_ns).text);
    if (widest_ns > tally->widest_bucket_ns && (steps->widened || widest_ns > 60 * NS_PER_S))
        notes_add(&result->notes,
                  "This result has steps of %s, in which a burst may be diluted. A shorter range "
                  "has finer ones.",
                  fleet_span_text(widest_ns).text);
}

static void note_skew(const struct fleet_tally *tally, struct notes *notes)
{
    const struct tally_sender *worst = NULL;
    idmap_each (slot, &tally->senders) {
        const struct tally_sender *sender = slot->value;
        if (!worst || sender->worst_skew_ns > worst->worst_skew_ns)
            worst = sender;
    }
    if (!worst || worst->worst_skew_ns < SKEW_WORTH_SAYING_NS)
        return;
    struct text who = {0};
    text_add(&who, !*worst->name ? "a sender" : tally->read.by_host ? "host " : "a host of ");
    text_add_printable_string(&who, worst->name);
    notes_add(notes,
              "Clock skew: the clock of %s was %s from the server's, so its samples may lie at the "
              "wrong time.%s",
              who.bytes, fleet_span_text(worst->worst_skew_ns).text,
              tally->read.by_host ? "" : " Grouping by host names it.");
    text_free(&who);
}

static void note_losses(struct fleet_result *result)
{
    struct upload_losses losses = result->losses;
    if (losses.lost)
        notes_add(&result->notes,
                  "The kernel lost %s sample%s, as its ring was full. Totals are low.",
                  with_commas(losses.lost).text, plural(losses.lost));
    if (losses.dropped)
        notes_add(&result->notes,
                  "Senders dropped %s sample%s, as a spool or disk was full. They may be from "
                  "before this range.",
                  with_commas(losses.dropped).text, plural(losses.dropped));
}

void fleet_notes_add(const struct fleet_tally *tally, struct fleet_result *result)
{
    note_samples(tally, result);
    note_buckets(tally, result);
    result->covered_ns =
        result->to_ns - result->from_ns - fleet_notes_add_gaps(tally, &result->notes);
    note_skew(tally, &result->notes);
    note_losses(result);
}

void fleet_notes_add_overlap(const struct fleet_result *before, const struct fleet_result *after,
                             struct notes *notes)
{
    if (strcmp(before->profile->title, after->profile->title) == 0 &&
        before->from_ns < after->to_ns && after->from_ns < before->to_ns)
        notes_add(notes, "The sides overlap in time and share samples, which hides "
                         "some of any difference.");
}
