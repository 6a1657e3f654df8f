/* Gives each hot region a verdict, and writes its reasons beside the instructions. */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "annotate/reasons/reasons.h"
#include "annotate/reasons/region.h"

/* Merges the evidence sources' counts into one set, and cuts the function into regions. */

/* A loop that ends sooner than this has no pace of its own: its delays spill into the outer one. */
static const double FEWEST_ITERATIONS = 4;

#define FIELD(name) offsetof(struct instruction_counts, name)

static double *field_of(struct instruction_counts *counts, size_t field)
{
    return (double *)((char *)counts + field);
}

/* Copies one count of every instruction, and says whether the evidence source had it. */
static bool take(struct inquiry *inquiry, const struct count_evidence *evidence, size_t field)
{
    bool known = false;
    for (size_t i = 0; evidence->by_index && i < inquiry->listing->instructions.count; i++) {
        double count = *field_of(&evidence->by_index[i], field);
        if (!isnan(count)) {
            *field_of(&inquiry->facts[i].counts, field) = count;
            known = true;
        }
    }
    return known;
}

/* The instruction that most often runs just before; itself if there is none. */
static size_t runs_before(const struct inquiry *inquiry, size_t index)
{
    const struct instruction *all = inquiry->listing->instructions.items;
    size_t best = index;
    double most = -1;
    if (index > 0 && all[index - 1].flow != FLOW_JUMP && all[index - 1].flow != FLOW_RETURN)
        most = inquiry->facts[best = index - 1].counts.executions;
    for (size_t i = 0; all[index].begins_block && i < inquiry->listing->instructions.count; i++)
        if (all[i].target == all[index].address && inquiry->facts[i].counts.executions >= most)
            most = inquiry->facts[best = i].counts.executions;
    return best;
}

/* An imprecise counter stops a few instructions late. Its counts go back to the nearest one that
 * can have caused them. */
static void undo_skid(struct inquiry *inquiry, size_t field)
{
    enum {
        FURTHEST = 8
    };
    const struct listing *listing = inquiry->listing;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        double *count = field_of(&inquiry->facts[i].counts, field);
        size_t at = i;
        for (int back = 0; *count > 0 && back < FURTHEST; back++) {
            at = runs_before(inquiry, at);
            const struct instruction *earlier = &listing->instructions.items[at];
            bool branches = earlier->flow == FLOW_CONDITIONAL ||
                            (earlier->flow != FLOW_NEXT && !earlier->target);
            if (field == FIELD(mispredictions) ? branches : earlier->loads || earlier->stores) {
                *field_of(&inquiry->facts[at].moved, field) += *count;
                *count = 0;
            }
        }
    }
    for (size_t i = 0; i < listing->instructions.count; i++)
        *field_of(&inquiry->facts[i].counts, field) += *field_of(&inquiry->facts[i].moved, field);
}

static enum reason_source take_best(struct inquiry *inquiry, size_t field)
{
    const struct evidence *evidence = inquiry->evidence;
    if (!take(inquiry, &evidence->measured, field))
        return take(inquiry, &evidence->simulated, field) ? SOURCE_SIMULATED : SOURCE_STATIC;
    if (!evidence->measured.precise && field != FIELD(instruction_misses))
        undo_skid(inquiry, field);
    return SOURCE_MEASURED;
}

/* The instructions of a block run equally often, however unevenly they were sampled. */
static void even_out_blocks(struct inquiry *inquiry)
{
    const struct listing *listing = inquiry->listing;
    for (size_t first = 0, end = 0; first < listing->instructions.count; first = end) {
        double sum = 0;
        do
            sum += inquiry->facts[end++].counts.executions;
        while (end < listing->instructions.count && !listing->instructions.items[end].begins_block);
        for (size_t i = first; i < end; i++)
            inquiry->facts[i].counts.executions = sum / (double)(end - first);
    }
}

static void count_executions(struct inquiry *inquiry)
{
    struct listing *listing = inquiry->listing;
    const struct evidence *evidence = inquiry->evidence;
    bool has_cycles = take(inquiry, &evidence->measured, FIELD(cycles));
    bool measured = take(inquiry, &evidence->measured, FIELD(executions));
    if (measured)
        even_out_blocks(inquiry);
    for (size_t i = 0; i < listing->instructions.count; i++) {
        const struct instruction_counts *counts = &inquiry->facts[i].counts;
        listing->instructions.items[i].cycles_per_execution =
            has_cycles && counts->executions > 0 ? counts->cycles / counts->executions : NAN;
    }
    inquiry->counted = measured || take(inquiry, &evidence->simulated, FIELD(executions));
    inquiry->timed = measured || (inquiry->counted && inquiry->options->same_work &&
                                  !evidence->simulated.partial);
    for (size_t i = 0; !inquiry->counted && i < listing->instructions.count; i++)
        inquiry->facts[i].counts.executions = 1;
}

static double dispatches(const struct inquiry *inquiry, const struct loop *loop)
{
    double sum = 0;
    for (size_t i = 0; i < inquiry->listing->instructions.count; i++)
        if (inquiry->listing->instructions.items[i].table == loop->dispatch)
            sum += inquiry->facts[i].counts.executions;
    return sum;
}

double inquiry_iterations(const struct inquiry *inquiry, int loop)
{
    const struct listing *listing = inquiry->listing;
    const struct loop *one = loop == NO_LOOP ? NULL : &listing->loops.items[loop];
    if (one && one->dispatch && inquiry->counted)
        return dispatches(inquiry, one);
    if (one)
        return inquiry->facts[one->header].counts.executions;
    double most = 0;
    for (size_t i = 0; i < listing->instructions.count; i++)
        if (listing->instructions.items[i].loop == NO_LOOP)
            most = fmax(most, inquiry->facts[i].counts.executions);
    return most;
}

static int region_of(const struct inquiry *inquiry, int loop)
{
    while (inquiry->counted && loop != NO_LOOP) {
        int parent = inquiry->listing->loops.items[loop].parent;
        if (inquiry_iterations(inquiry, loop) >=
            FEWEST_ITERATIONS * inquiry_iterations(inquiry, parent))
            break;
        loop = parent;
    }
    return loop;
}

/* The caller frees `facts`. */
static void inquiry_gather(struct inquiry *inquiry)
{
    const struct listing *listing = inquiry->listing;
    inquiry->facts = xcalloc(listing->instructions.count + 1, sizeof(*inquiry->facts));
    count_executions(inquiry);
    enum reason_source *sources = inquiry->sources;
    enum reason_source first = take_best(inquiry, FIELD(first_level_misses));
    enum reason_source last = take_best(inquiry, FIELD(last_level_misses));
    sources[REASON_DCACHE_MISS] = first == SOURCE_STATIC ? last : first;
    sources[REASON_ICACHE_MISS] = take_best(inquiry, FIELD(instruction_misses));
    sources[REASON_BRANCH_MISS] = take_best(inquiry, FIELD(mispredictions));
    sources[REASON_BUSY_UNIT] = sources[REASON_DEPENDENCY] = SOURCE_STATIC;

    for (int loop = NO_LOOP; loop < (int)listing->loops.count; loop++) {
        int region = region_of(inquiry, loop);
        for (size_t i = 0; i < listing->instructions.count; i++)
            if (listing->instructions.items[i].loop == loop)
                inquiry->facts[i].region = region;
    }
}

static void region_count(struct region *region)
{
    const struct inquiry *inquiry = region->inquiry;
    const struct reasons_options *options = inquiry->options;
    region_each (i, region) {
        amount_add(&region->amount, inquiry->listing->instructions.items[i].amount);
        region->executions += inquiry->facts[i].counts.executions;
        region->cycles += inquiry->facts[i].counts.cycles;
    }
    region->iterations = inquiry_iterations(inquiry, region->loop);
    if (region->cycles == 0 && options->weight_is_time && options->cycle_ns > 0)
        region->cycles = (double)region->amount.weight / options->cycle_ns;
    if (!inquiry->timed || region->cycles == 0 || region->iterations == 0)
        region->cycles = NAN;
}

/* The evidence for a reason, and a region's pace, in words. */

const char *verdict_kind_name(enum verdict_kind kind)
{
    static const char *const names[] = {
        [VERDICT_EXPLAINED] = "explained",
        [VERDICT_FLAT_OUT] = "flat-out",
        [VERDICT_UNEXPLAINED] = "unexplained",
    };
    return names[kind];
}

const char *reason_advice(enum reason_kind kind)
{
    static const char *const advice[] = {
        [REASON_DCACHE_MISS] = "Visit memory in order, make the data smaller, or fetch it earlier.",
        [REASON_ICACHE_MISS] = "Make the hot code smaller: unroll and inline less.",
        [REASON_BRANCH_MISS] = "Compute the result without a branch, or group like cases together.",
        [REASON_BUSY_UNIT] = "Use a cheaper operation, such as a multiplication for a division.",
        [REASON_DEPENDENCY] = "Shorten the chain, or work on several independent ones at once.",
    };
    return advice[kind];
}

static const char *iteration_word(const struct region *region)
{
    return region->loop == NO_LOOP ? "call" : "iteration";
}

static void describe_rate(struct text *text, double events, double executions, const char *what)
{
    if (executions > 0)
        text_printf(text, "%.0f%% of its runs %s", fmin(100, 100 * events / executions), what);
    else
        text_printf(text, "about %s of its runs %s", with_commas((uint64_t)events).text, what);
}

static void describe(struct text *text, const struct region *region, const struct suspect *suspect)
{
    const struct facts *facts = &region->inquiry->facts[suspect->index];
    const struct instruction_counts *counts = &facts->counts;
    double runs = region->inquiry->counted ? counts->executions : 0;
    switch (suspect->kind) {
    case REASON_DCACHE_MISS:
        if (counts->first_level_misses == 0) {
            describe_rate(text, counts->last_level_misses, runs, "miss the last-level cache");
            break;
        }
        describe_rate(text, counts->first_level_misses, runs, "miss the first-level cache");
        if (runs > 0 && counts->last_level_misses >= 0.005 * runs)
            text_printf(text, ", %.0f%% the last",
                        fmin(100, 100 * counts->last_level_misses / runs));
        if (suspect->streams)
            text_add(text, "; in order, so bandwidth is the limit");
        else if (facts->chain_cycles > 0)
            text_add(text, "; each waits for the one before");
        break;
    case REASON_ICACHE_MISS:
        describe_rate(text, counts->instruction_misses, runs, "miss the instruction cache");
        break;
    case REASON_BRANCH_MISS:
        describe_rate(text, counts->mispredictions, runs, "are mispredicted");
        break;
    case REASON_BUSY_UNIT:
        if (facts->divides || !region->unit)
            text_add(text, "the divider");
        else
            text_printf(text, "unit %s", region->unit);
        text_printf(text, " is busy for %.1f cycles per %s, by %s",
                    region->unit_cycles / region->iterations, iteration_word(region),
                    region->unit ? "llvm-mca" : "typical timings");
        break;
    case REASON_DEPENDENCY:
        text_printf(text, "on a chain of %.1f cycles per %s, by %s",
                    region->chain_cycles / region->iterations, iteration_word(region),
                    region->chain_by_mca ? "llvm-mca" : "typical timings");
        break;
    }
    double modelled =
        suspect->kind == REASON_BUSY_UNIT ? region->unit_cycles : region->chain_cycles;
    if (suspect->kind >= REASON_BUSY_UNIT && modelled > 1.2 * region->cycles)
        text_add(text, "; the real processor is quicker");
}

static struct reason region_reason(const struct region *region, const struct suspect *suspect)
{
    struct reason reason = {
        .kind = suspect->kind,
        .source = region->inquiry->sources[suspect->kind],
        .culprit = region->inquiry->listing->instructions.items[suspect->index].address,
    };
    struct text text = {0};
    describe(&text, region, suspect);
    snprintf(reason.evidence, sizeof(reason.evidence), "%s", text_string(&text));
    text_free(&text);
    return reason;
}

static const char *conclusion(const struct region *region, enum verdict_kind kind)
{
    if (kind == VERDICT_FLAT_OUT)
        return " Little is lost to waiting: only fewer instructions would make it faster.";
    if (kind == VERDICT_EXPLAINED)
        return "";
    if (region->too_few)
        return " It has too few samples to judge.";
    if (!region->inquiry->counted)
        return " The code alone cannot tell whether its loads miss or its branches are "
               "mispredicted.";
    if (region->executions == 0)
        return " The run that was counted did not come here.";
    return " No cause that was looked for accounts for that.";
}

static void region_summarise(const struct region *region, struct verdict *verdict)
{
    const struct inquiry *inquiry = region->inquiry;
    bool counted = inquiry->counted && region->iterations > 0;
    verdict->iteration_instructions = counted ? region->executions / region->iterations : NAN;
    verdict->iteration_ns = counted && inquiry->timed && inquiry->options->weight_is_time
                                ? (double)region->amount.weight / region->iterations
                                : NAN;
    struct text text = {0};
    if (isnan(region->cycles))
        text_printf(&text, "The time of one %s is not known.", iteration_word(region));
    else
        text_printf(
            &text,
            "One %s of %.0f instructions takes about %.1f cycles: %.2f instructions a cycle.",
            iteration_word(region), verdict->iteration_instructions,
            region->cycles / region->iterations, region->executions / region->cycles);
    text_add(&text, conclusion(region, verdict->kind));
    snprintf(verdict->summary, sizeof(verdict->summary), "%s", text_string(&text));
    text_free(&text);
}

/* The verdicts. */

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
