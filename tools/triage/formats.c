#include "triage/formats.h"

#include <string.h>

#include "base/clock.h"
#include "cli/report.h"
#include "profile/stack_text.h"

static const char event_loop_note[] =
    "Not seen: a request that waits inside an event loop, which looks like having no work. "
    "That needs the marks of cst.h.";

static void write_command(const struct triage_result *result, const char *command, FILE *stream)
{
    const char *target = result->real_target ? strstr(command, result->target) : NULL;
    if (target)
        fprintf(stream, "%.*s%s\n\n", (int)(target - command), command, result->real_target);
    else
        fprintf(stream, "%s\n\n", command);
}

static void write_finding(const struct triage_result *result, size_t rank, FILE *stream)
{
    const struct finding *finding = &result->findings->list.items[rank];
    fprintf(stream, "%zu. %s in %s", rank + 1, finding_kind_name(finding->kind),
            finding->function ?: "code whose stack could not be read");
    if (finding->named_caller)
        fprintf(stream, ", under %s", finding->named_caller);
    fprintf(stream, "\n   %s\n", finding->evidence);
    if (finding->stack != EMPTY_STACK) {
        struct text stack = {0};
        stack_text_brief(&stack, result->profile->table, finding->stack);
        fprintf(stream, "   At:   %s\n", text_string(&stack));
        text_free(&stack);
    }
    fprintf(stream, "   Seen by: %s.", model_name(finding_model(finding->kind)));
    for (enum model model = 0; model < MODEL_KINDS; model++)
        if (finding_missed_by(finding->kind, model))
            fprintf(stream, " %s", finding_missed_by(finding->kind, model));
    fputs("\n   Next: ", stream);
    write_command(result, finding->next, stream);
}

void triage_write_text(const struct triage_result *result, FILE *stream)
{
    const struct run *run = result->run;
    size_t count = result->findings->list.count;
    uint64_t run_ns = run->end_ns - run->start_ns;
    fprintf(stream, "\nLooked at %s for %s (%s): %s sample%s", result->title,
            duration_text(run_ns).text, result->profile->source,
            with_commas(result->profile->total.samples).text,
            plural(result->profile->total.samples));
    if (run->cpu_time_known)
        fprintf(stream, ", %.2f CPUs used",
                (double)(run->user_ns + run->system_ns) / (double)run_ns);
    fputs(".\n\n", stream);
    for (size_t rank = 0; rank < count; rank++)
        write_finding(result, rank, stream);
    if (!count && result->findings->blind_spot) {
        fprintf(stream, "Cannot tell whether something is wrong: %s.\n\n",
                result->findings->blind_spot);
    } else if (!count) {
        fprintf(stream,
                "Nothing stands out in those %s. A rare stall may need a longer watch:\n   ",
                duration_text(run_ns).text);
        write_command(result, result->watch_command, stream);
    }
    report_notes(result->notes, stream);
    fprintf(stream, "%s\n", event_loop_note);
}

void triage_write_json(const struct triage_result *result, FILE *stream)
{
    const struct run *run = result->run;
    json_t *notes = json_notes(result->notes);
    json_array_append_new(notes, json_text(event_loop_note));
    json_write(json_pack("{so so so sI sI so sI sI so so so}", "findings",
                         findings_json(result->findings, result->profile->table), "blind_spot",
                         json_text(result->findings->blind_spot), "target",
                         json_text(result->title), "start_ns", (json_int_t)run->start_ns,
                         "duration_ns", (json_int_t)(run->end_ns - run->start_ns), "source",
                         json_text(result->profile->source), "samples",
                         (json_int_t)result->profile->total.samples, "lost",
                         (json_int_t)result->profile->lost, "next",
                         json_text(result->watch_command), "counts", counts_json(result->counts),
                         "notes", notes),
               stream);
}
