#include "annotate/listing/json.h"

#include <math.h>

#include "annotate/listing/line_totals.h"
#include "base/json.h"
#include "profile/functions.h"

struct writer {
    const struct listing *listing;
    const struct profile *profile;
    struct source_texts *sources;
};

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *loop_or_null(int loop)
{
    return loop == NO_LOOP ? json_null() : json_integer(loop);
}

static json_t *string_or_null(const struct writer *writer, string_id string)
{
    return json_text(string ? stack_table_string(writer->listing->table, string) : NULL);
}

static json_t *with_amount(json_t *object, const struct writer *writer, struct amount amount)
{
    struct share share = share_of_listing(writer->listing, writer->profile, amount);
    bool counted = !writer->profile->uncounted;
    json_object_set_new(object, "samples", counted ? number(amount.samples) : json_null());
    json_object_set_new(object, "weight", number(amount.weight));
    json_object_set_new(object, "share", json_real(share.value));
    json_object_set_new(object, "low", json_measured(counted ? share.low : NAN));
    json_object_set_new(object, "high", json_measured(counted ? share.high : NAN));
    return object;
}

static json_t *with_line(json_t *object, const struct writer *writer, struct source_line line)
{
    json_object_set_new(object, "file", string_or_null(writer, line.file));
    json_object_set_new(object, "line", line.line ? number(line.line) : json_null());
    return object;
}

static json_t *place_json(const struct writer *writer, struct source_line line)
{
    return with_line(json_pack("{so}", "function", string_or_null(writer, line.function)), writer,
                     line);
}

static json_t *reasons_json(const struct writer *writer, const struct reason *reasons, size_t count)
{
    json_t *array = json_array();
    for (const struct reason *reason = reasons; reason < reasons + count; reason++) {
        json_t *object = json_pack("{ss ss so so}", "kind", reason_kind_name(reason->kind),
                                   "source", reason_source_name(reason->source), "evidence",
                                   json_text(reason->evidence), "culprit", number(reason->culprit));
        const struct instruction *culprit =
            listing_instruction_holding(writer->listing, reason->culprit);
        json_array_append_new(array,
                              with_line(object, writer,
                                        culprit ? line_of_instruction(writer->listing, culprit)
                                                : (struct source_line){0}));
    }
    return array;
}

static json_t *instruction_json(const struct writer *writer, const struct instruction *instruction)
{
    const struct listing *listing = writer->listing;
    json_t *object = json_pack("{so so}", "address", number(instruction->address), "text",
                               json_text(instruction->text));
    with_line(object, writer, line_of_instruction(listing, instruction));
    with_amount(object, writer, instruction->amount);
    json_t *inlined = json_array();
    for (uint32_t i = 0; instruction->lines.count > 1 && i < instruction->lines.count; i++)
        json_array_append_new(
            inlined, place_json(writer, listing->table->lines.items[instruction->lines.first + i]));
    json_object_update_new(
        object, json_pack("{so sb so so so so so}", "reasons",
                          reasons_json(writer, instruction->reasons, instruction->reason_count),
                          "unexplained", instruction->unexplained, "cycles_per_execution",
                          json_measured(instruction->cycles_per_execution), "function",
                          json_text(listing->function), "offset", number(instruction->offset),
                          "loop", loop_or_null(instruction->loop), "inlined", inlined));
    return object;
}

void listing_json_add_instructions(json_t *array, const struct listing *listing,
                                   const struct profile *profile)
{
    struct writer writer = {.listing = listing, .profile = profile};
    vector_each (instruction, &listing->instructions)
        json_array_append_new(array, instruction_json(&writer, instruction));
}

static json_t *lines_json(const struct writer *writer)
{
    json_t *array = json_array();
    struct line_totals totals = line_totals_of(writer->listing);
    vector_each (total, &totals.all) {
        json_t *object = place_json(writer, total->line);
        json_object_set_new(
            object, "text",
            json_text(source_texts_line(writer->sources, writer->listing, total->line)));
        json_array_append_new(array, with_amount(object, writer, total->amount));
    }
    vector_free(&totals.all);
    return array;
}

static json_t *loops_json(const struct writer *writer)
{
    json_t *array = json_array();
    const struct instruction *code = writer->listing->instructions.items;
    vector_each (loop, &writer->listing->loops) {
        json_t *object =
            json_pack("{so so so so so}", "header", number(code[loop->header].address), "first",
                      number(code[loop->first].address), "last", number(code[loop->last].address),
                      "parent", loop_or_null(loop->parent), "depth", number(loop->depth));
        json_array_append_new(array, with_amount(object, writer, loop->amount));
    }
    return array;
}

static json_t *verdicts_json(const struct writer *writer, const struct verdicts *verdicts)
{
    json_t *array = json_array();
    vector_each (verdict, &verdicts->all) {
        json_t *object =
            json_pack("{so ss so so so so}", "loop", loop_or_null(verdict->loop), "kind",
                      verdict_kind_name(verdict->kind), "summary", json_text(verdict->summary),
                      "turn_ns", json_measured(verdict->iteration_ns), "turn_instructions",
                      json_measured(verdict->iteration_instructions), "reasons",
                      reasons_json(writer, verdict->reasons, verdict->reason_count));
        json_array_append_new(array, with_amount(object, writer, verdict->amount));
    }
    return array;
}

json_t *listing_json_function(const struct listing *listing, const struct verdicts *verdicts,
                              const struct profile *profile, struct source_texts *sources)
{
    struct writer writer = {listing, profile, sources};
    bool has_id = listing->build_id && *listing->build_id;
    json_t *object =
        json_pack("{so so so so ss}", "name", json_text(listing->function), "module",
                  json_text(listing->module), "build_id",
                  json_text(has_id ? listing->build_id : NULL), "binary", json_text(listing->path),
                  "architecture", listing->architecture == ARCHITECTURE_ARM64 ? "arm64" : "x86-64");
    json_object_update_new(object, share_json(profile, listing->amount));
    json_object_set_new(object, "lines", lines_json(&writer));
    json_object_set_new(object, "loops", loops_json(&writer));
    json_object_set_new(object, "verdicts",
                        verdicts ? verdicts_json(&writer, verdicts) : json_null());
    return object;
}
