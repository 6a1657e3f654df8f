/* Gives each hot region a verdict, and writes its reasons beside the instructions. */
#include "annotate/reasons/reasons.h"

#include <float.h>
#include <string.h>

#include "annotate/reasons/region.h"

enum {
    FEWEST_SAMPLES = 20, /* of a region, to judge it by */
};

/* Shares of the function's weight. */
static const double HOT_REGION = 0.05, HOT_INSTRUCTION = 0.03;

static bool is_hot(const struct listing *listing, struct amount amount, double share)
{
    return amount.weight > 0 && (double)amount.weight >= share * (double)listing->amount.weight;
}

static void add_reason(struct instruction *instruction, struct reason reason)
{
    for (size_t i = 0; i < instruction->reason_count; i++)
        if (instruction->reasons[i].kind == reason.kind)
            return;
    instruction->reasons[instruction->reason_count++] = reason;
    instruction->unexplained = false;
}

/* Takes the greatest share out of `shares`. False when none is left. */
static bool take_likeliest(double shares[REASON_KINDS], enum reason_kind *likeliest)
{
    *likeliest = 0;
    for (enum reason_kind kind = 0; kind <= REASON_DEPENDENCY; kind++)
        if (shares[kind] > shares[*likeliest])
            *likeliest = kind;
    bool found = shares[*likeliest] > 0;
    shares[*likeliest] = 0;
    return found;
}

static const struct suspect *chief_suspect(const struct region *region, enum reason_kind kind)
{
    const struct suspect *chief = NULL;
    vector_each (suspect, &region->suspects)
        if (suspect->kind == kind && (!chief || suspect->share > chief->share))
            chief = suspect;
    return chief;
}

static void blame(const struct region *region, const struct suspect *suspect, size_t hot)
{
    struct instruction *all = region->inquiry->listing->instructions.items;
    add_reason(&all[hot], region_reason(region, suspect));
}

/* Of the causes that the verdict names, those whose shadow it is in, the deepest first. */
static void explain_instruction(const struct region *region, size_t index)
{
    double shares[REASON_KINDS] = {0};
    const struct suspect *nearest[REASON_KINDS] = {0};
    vector_each (shadow, &region->shadows) {
        const struct suspect *suspect = &region->suspects.items[shadow->suspect];
        double share = shadow->weight * region->shares[suspect->kind];
        if (shadow->index == index && share > shares[suspect->kind]) {
            shares[suspect->kind] = share;
            nearest[suspect->kind] = suspect;
        }
    }
    /* A chain or a busy unit holds up the whole loop. */
    for (enum reason_kind kind = REASON_BUSY_UNIT; kind <= REASON_DEPENDENCY; kind++)
        if (!nearest[kind] && region->shares[kind] > 0) {
            shares[kind] = DBL_MIN;
            nearest[kind] = chief_suspect(region, kind);
        }
    for (enum reason_kind kind; take_likeliest(shares, &kind);)
        blame(region, nearest[kind], index);
}

static bool is_named(const struct region *region, const struct suspect *suspect)
{
    const struct listing *listing = region->inquiry->listing;
    uint64_t address = listing->instructions.items[suspect->index].address;
    vector_each (instruction, &listing->instructions)
        for (size_t i = 0; i < instruction->reason_count; i++)
            if (instruction->reasons[i].kind == suspect->kind &&
                instruction->reasons[i].culprit == address)
                return true;
    return false;
}

static void explain(const struct region *region, struct verdict *verdict)
{
    struct listing *listing = region->inquiry->listing;
    region_each (i, region) {
        struct instruction *instruction = &listing->instructions.items[i];
        if (is_hot(listing, instruction->amount, HOT_INSTRUCTION)) {
            instruction->unexplained = true;
            explain_instruction(region, i);
        }
    }
    double shares[REASON_KINDS];
    memcpy(shares, region->shares, sizeof(shares));
    for (enum reason_kind kind; take_likeliest(shares, &kind);) {
        const struct suspect *chief = chief_suspect(region, kind);
        verdict->reasons[verdict->reason_count++] = region_reason(region, chief);
        vector_each (suspect, &region->suspects)
            if (suspect == chief ||
                (suspect->kind == kind && suspect->share > 0 && is_named(region, suspect)))
                blame(region, suspect, suspect->index);
    }
}

static struct verdict judge(struct region *region, struct notes *notes)
{
    struct verdict verdict = {region->loop, region->amount, .kind = VERDICT_UNEXPLAINED};
    if (region->amount.samples >= FEWEST_SAMPLES) {
        region_model(region);
        region_list_suspects(region);
        region_follow_skid(region);
        verdict.kind = region_share_out(region);
    } else {
        notes_add(notes,
                  "A loop with fewer than %d samples is left unexplained. Run it for longer, or "
                  "sample faster.",
                  FEWEST_SAMPLES);
        region->too_few = true;
    }
    if (verdict.kind != VERDICT_FLAT_OUT)
        explain(region, &verdict);
    region_summarise(region, &verdict);
    vector_free(&region->suspects);
    vector_free(&region->shadows);
    return verdict;
}

static int by_weight(const void *left, const void *right)
{
    const struct verdict *a = left, *b = right;
    int order = COMPARE(b->amount.weight, a->amount.weight);
    return order ? order : COMPARE(a->loop, b->loop);
}

void reasons_find(struct listing *listing, const struct evidence *evidence,
                  const struct reasons_options *options, struct verdicts *verdicts,
                  struct notes *notes)
{
    vector_each (instruction, &listing->instructions) {
        instruction->reason_count = 0;
        instruction->unexplained = false;
    }
    struct inquiry inquiry = {.listing = listing, .evidence = evidence, .options = options};
    inquiry_gather(&inquiry);
    if (inquiry.counted && !inquiry.timed)
        notes_add(notes, "The samples and the simulation do not cover the same work, so misses and "
                         "mispredictions could not be checked against the real time.");
    for (int loop = NO_LOOP; loop < (int)listing->loops.count; loop++) {
        struct region region = {.inquiry = &inquiry, .loop = loop};
        region_count(&region);
        if (is_hot(listing, region.amount, HOT_REGION))
            vector_push(&verdicts->all, judge(&region, notes));
    }
    vector_sort(&verdicts->all, by_weight);
    free(inquiry.facts);
}

void verdicts_free(struct verdicts *verdicts)
{
    vector_free(&verdicts->all);
}
