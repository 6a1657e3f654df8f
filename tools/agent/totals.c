#include "agent/totals.h"

#include "base/clock.h"
#include "base/json.h"
#include "cli/report.h"

/* The spool's totals include what an earlier run left there. */
static uint64_t from_earlier_runs(const struct totals *totals)
{
    uint64_t all = totals->fate.stored + totals->fate.dropped + totals->fate.waiting;
    return all > totals->taken.samples ? all - totals->taken.samples : 0;
}

void totals_print(const struct totals *totals, FILE *stream)
{
    const struct agent_totals *taken = &totals->taken;
    fprintf(stream, "%s sample%s, standing for %s of CPU time", with_commas(taken->samples).text,
            plural(taken->samples), duration_text(taken->cpu_ns).text);
    if (from_earlier_runs(totals))
        fprintf(stream, ", and %s from an earlier run",
                with_commas(from_earlier_runs(totals)).text);
    fprintf(stream, ": %s stored, %s dropped", with_commas(totals->fate.stored).text,
            with_commas(totals->fate.dropped).text);
    if (totals->fate.waiting)
        fprintf(stream, ", %s waiting in the spool for the next run",
                with_commas(totals->fate.waiting).text);
    fputs(".\n", stream);
    if (taken->inferred)
        fprintf(stream, "Without a stack: %s of them, for time that was counted but not sampled.\n",
                with_commas(taken->inferred).text);
    if (taken->truncated)
        fprintf(stream, "Truncated: %s stack%s, deeper than --stack-size or past unknown code.\n",
                with_commas(taken->truncated).text, plural(taken->truncated));
    if (taken->lost)
        fprintf(stream, "Lost: %s more, because a ring buffer was full. Sample less often (-F).\n",
                with_commas(taken->lost).text);
}

void totals_print_next(const char *database, FILE *stream)
{
    struct text word = {0};
    text_add_shell_word(&word, database);
    fprintf(stream, "To look at them: cst serve --db %s\n", text_string(&word));
    text_free(&word);
}

void totals_write_json(const struct totals *totals, const struct notes *notes, FILE *stream)
{
    const struct agent_totals *taken = &totals->taken;
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"samples", taken->samples},       {"earlier", from_earlier_runs(totals)},
        {"stored", totals->fate.stored},   {"dropped", totals->fate.dropped},
        {"waiting", totals->fate.waiting}, {"lost", taken->lost},
        {"inferred", taken->inferred},     {"truncated", taken->truncated},
        {"cpu_ns", taken->cpu_ns},         {"uploads", taken->uploads},
    };
    json_t *document = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        json_object_set_new(document, numbers[i].name, json_integer((json_int_t)numbers[i].value));
    json_object_set_new(document, "source", json_text(taken->source));
    json_object_set_new(document, "notes", json_notes(notes));
    json_write(document, stream);
}
