#include "fleet/query/notes.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

/* Silences: times without uploads, from all senders or from some.
 *
 * Nobody tells the store how often to expect an upload. So a silence counts only if it is long
 * beside the pauses that the same sender usually makes. */

#define SILENCE_MIN_NS (30 * NS_PER_S)
#define ON_ITS_WAY_NS (30 * NS_PER_S) /* what is this fresh may not have arrived yet */
#define FEWER_UPLOADS 0.8

enum {
    SENDERS_NAMED = 5,
    USUAL_PAUSES = 3,
    BLOCK_PAUSES = 10, /* so that one upload more or less is not taken for FEWER_UPLOADS */
};

struct silence {
    uint64_t from_ns, to_ns;
};

struct silences {
    struct silence before, after, longest; /* the first data, the last, and between them */
    size_t count;                          /* between them */
    uint64_t total_ns;
    uint64_t last_ns; /* the end of the last data */
};

static uint64_t length_ns(struct silence silence)
{
    return silence.to_ns > silence.from_ns ? silence.to_ns - silence.from_ns : 0;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t settled_ns(const struct fleet_tally *tally)
{
    uint64_t now_ns = (tally->query->now_wall_ns ?: clock_wall_ns()) - ON_ITS_WAY_NS;
    return now_ns < tally->steps.to_ns ? now_ns : tally->steps.to_ns;
}

static struct silences silences_of(const struct fleet_tally *tally, const uint8_t *heard)
{
    const struct steps *steps = &tally->first_steps;
    struct silence pauses[STEPS_MAX];
    uint64_t lengths_ns[STEPS_MAX], last_ns = steps->from_ns;
    size_t count = 0;
    for (size_t i = 0; i < steps->all.count; i++) {
        if (heard[i / 8] >> i % 8 & 1) {
            pauses[count] = (struct silence){last_ns, steps->all.items[i].start_ns};
            lengths_ns[count] = length_ns(pauses[count]);
            last_ns = steps->all.items[i].end_ns;
            count++;
        }
    }
    struct silences found = {.last_ns = last_ns};
    if (!count)
        return found;
    qsort(lengths_ns + 1, count - 1, sizeof *lengths_ns, compare_numbers);
    uint64_t usual_ns = count > 3 ? lengths_ns[count / 2] : tally->instant_pause_ns;
    uint64_t least_ns = USUAL_PAUSES * usual_ns;
    least_ns = least_ns > SILENCE_MIN_NS ? least_ns : SILENCE_MIN_NS;
    for (size_t i = 1; i < count; i++) {
        if (length_ns(pauses[i]) < least_ns)
            continue;
        found.count++;
        found.total_ns += length_ns(pauses[i]);
        if (length_ns(pauses[i]) > length_ns(found.longest))
            found.longest = pauses[i];
    }
    if (length_ns(pauses[0]) >= least_ns)
        found.before = pauses[0];
    if (length_ns((struct silence){last_ns, settled_ns(tally)}) >= least_ns)
        found.after = (struct silence){last_ns, settled_ns(tally)};
    return found;
}

static void note_all_silent(struct silences all, struct notes *notes)
{
    if (all.before.to_ns)
        notes_add(notes, "No data before %s.", fleet_time_text(all.before.to_ns).text);
    if (all.count == 1)
        notes_add(notes, "A gap: no data from %s to %s. Totals leave it out.",
                  fleet_time_text(all.longest.from_ns).text,
                  fleet_time_text(all.longest.to_ns).text);
    else if (all.count)
        notes_add(
            notes, "%zu gaps, of %s in all; the longest is from %s to %s. Totals leave them out.",
            all.count, fleet_span_text(all.total_ns).text,
            fleet_time_text(all.longest.from_ns).text, fleet_time_text(all.longest.to_ns).text);
    if (all.after.to_ns)
        notes_add(notes, "A gap: no data after %s. Reporting stopped, or all was idle.",
                  fleet_time_text(all.after.from_ns).text);
}

struct silent_sender {
    const char *name;
    struct silence silence;
    bool stopped;
};

static int longest_first(const void *first, const void *second)
{
    const struct silent_sender *a = first, *b = second;
    return COMPARE(length_ns(b->silence), length_ns(a->silence)) ?: strcmp(a->name, b->name);
}

/* Only those that were silent while others were not. */
static void note_some_silent(const struct fleet_tally *tally, struct silences all,
                             struct notes *notes)
{
    VECTOR(struct silent_sender) silent = {0};
    idmap_each (slot, &tally->senders) {
        const struct tally_sender *sender = slot->value;
        struct silences own = silences_of(tally, sender->heard);
        const char *name = *sender->name ? sender->name : UNNAMED;
        if (length_ns(own.after) >= length_ns(all.after) + SILENCE_MIN_NS)
            vector_push(&silent, (struct silent_sender){name, own.after, true});
        else if (own.total_ns >= all.total_ns + SILENCE_MIN_NS)
            vector_push(&silent, (struct silent_sender){name, own.longest, false});
    }
    vector_sort(&silent, longest_first);
    struct text list = {0};
    for (size_t i = 0; i < silent.count && i < SENDERS_NAMED; i++) {
        const struct silent_sender *sender = &silent.items[i];
        text_add(&list, i ? "; " : "");
        text_add_printable_string(&list, sender->name);
        text_printf(&list, " %s %s", sender->stopped ? "since" : "from",
                    fleet_time_text(sender->silence.from_ns).text);
        if (!sender->stopped)
            text_printf(&list, " to %s", fleet_time_text(sender->silence.to_ns).text);
    }
    if (silent.count)
        notes_add(notes, "%s %s%s stopped reporting, or had nothing to report: %s%s.",
                  with_commas(silent.count).text, tally->read.by_host ? "host" : "service",
                  plural(silent.count), list.bytes,
                  silent.count > SENDERS_NAMED ? "; and more" : "");
    text_free(&list);
    vector_free(&silent);
}

/* Sums over hosts do not say who is missing, but their number of uploads falls. Steps are taken in
 * blocks, since uploads need not keep time with buckets. */
static void note_fewer_uploads(const struct fleet_tally *tally, struct notes *notes)
{
    struct block {
        struct silence time;
        double uploads;
        bool has_gap;
    } block = {0}, least = {0};
    VECTOR(uint64_t) hourly = {0};
    uint64_t least_hourly = UINT64_MAX, settled = settled_ns(tally);
    vector_each (step, &tally->steps.all) {
        if (!block.time.to_ns)
            block.time.from_ns = step->start_ns;
        block.time.to_ns = step->end_ns;
        block.uploads += (double)step->uploads;
        block.has_gap |= !step->uploads;
        if (length_ns(block.time) < 60 * NS_PER_S ||
            length_ns(block.time) < BLOCK_PAUSES * tally->instant_pause_ns)
            continue;
        /* A coarse bucket that is still filling has not had all its uploads. */
        if (!block.has_gap && block.time.to_ns <= settled) {
            uint64_t rate = (uint64_t)(block.uploads * 3600e9 / (double)length_ns(block.time));
            vector_push(&hourly, rate);
            /* Later than the first, in which reporting may have begun. */
            if (hourly.count > 1 && rate < least_hourly && rate < hourly.items[hourly.count - 2]) {
                least = block;
                least_hourly = rate;
            }
        }
        block = (struct block){0};
    }
    vector_sort(&hourly, compare_numbers);
    size_t upper_quartile = hourly.count * 3 / 4;
    double usual = hourly.count >= 4 ? (double)hourly.items[upper_quartile] : 0;
    if ((double)least_hourly < FEWER_UPLOADS * usual)
        notes_add(
            notes,
            "Uploads fell to %.0f%% of their usual rate around %s: some hosts may have stopped "
            "reporting. Grouping by host names them.",
            100 * (double)least_hourly / usual, fleet_time_text(least.time.from_ns).text);
    vector_free(&hourly);
}

/* The part of that which is about times when uploads were missing. Returns their length. */
static uint64_t fleet_notes_add_gaps(const struct fleet_tally *tally, struct notes *notes)
{
    struct tally_sender anyone = {0};
    idmap_each (slot, &tally->senders)
        for (size_t i = 0; i < sizeof anyone.heard; i++)
            anyone.heard[i] |= ((const struct tally_sender *)slot->value)->heard[i];
    struct silences all = silences_of(tally, anyone.heard);
    note_all_silent(all, notes);
    note_some_silent(tally, all, notes);
    if (!tally->read.by_host)
        note_fewer_uploads(tally, notes);
    uint64_t at_end_ns = all.after.to_ns || settled_ns(tally) < tally->steps.to_ns
                             ? length_ns((struct silence){all.last_ns, tally->steps.to_ns})
                             : 0;
    return length_ns(all.before) + all.total_ns + at_end_ns;
}

/* The other notes. */

#define SKEW_WORTH_SAYING_NS (5 * NS_PER_S)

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
    if (result->from_ns + tier_width_ns[0] <= tally->query->from_ns ||
        result->to_ns >= tally->query->to_ns + tier_width_ns[0])
        notes_add(&result->notes,
                  "The range cuts a coarse bucket, which is counted whole: the result covers %s to "
                  "%s.",
                  fleet_time_text(result->from_ns).text, fleet_time_text(result->to_ns).text);
    if (tally->widest_bucket_ns > tier_width_ns[0])
        notes_add(&result->notes,
                  "Some of this time is kept in buckets of %s. A shorter burst, or one that lies "
                  "across two, is diluted and may go unseen.",
                  fleet_span_text(tally->widest_bucket_ns).text);
    if (tally->longest_upload_ns > tally->widest_bucket_ns)
        notes_add(&result->notes,
                  "Some uploads cover up to %s, and are spread evenly over that time. A shorter "
                  "burst in them is diluted.",
                  fleet_span_text(tally->longest_upload_ns).text);
    if (tally->has_instants)
        notes_add(&result->notes,
                  "Some uploads state no length, and count whole at their time. A rate holds only "
                  "over several of them.");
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
