/* assets/code.js describes the JSON. */
#include "annotate/output/page.h"

#include <inttypes.h>
#include <string.h>

#include "annotate/listing/make.h"
#include "base/embed.h"
#include "base/json.h"
#include "profile/flamegraph/page.h"

EMBED(listing_style, "tools/annotate/output/assets/listing.css");
EMBED(code_script, "tools/annotate/output/assets/code.js");
EMBED(panes_script, "tools/annotate/output/assets/panes.js");
EMBED(listing_script, "tools/annotate/output/assets/listing.js");
EMBED(annotate_script, "tools/annotate/output/assets/annotate.js");

enum {
    HOT_FUNCTIONS = 30,
    CONTEXT_LINES = 3, /* on each side of a line that has code */
};

static json_t *address_json(uint64_t address)
{
    return json_sprintf("%" PRIx64, address);
}

static json_t *index_json(ptrdiff_t index)
{
    return index < 0 ? json_null() : json_integer(index);
}

static json_t *with_amount(json_t *object, struct amount amount)
{
    json_object_set_new(object, "samples", json_integer((json_int_t)amount.samples));
    json_object_set_new(object, "weight", json_real((double)amount.weight));
    return object;
}

static json_t *reasons_json(const struct reason *reasons, size_t count)
{
    json_t *array = json_array();
    for (const struct reason *reason = reasons; reason < reasons + count; reason++)
        json_array_append_new(
            array, json_pack("{ss ss so so ss}", "kind", reason_kind_name(reason->kind), "source",
                             reason_source_name(reason->source), "culprit",
                             address_json(reason->culprit), "evidence", json_text(reason->evidence),
                             "advice", reason_advice(reason->kind)));
    return array;
}

static json_t *places_json(const struct stack_table *table, struct line_range range)
{
    json_t *array = json_array();
    for (uint32_t i = 0; i < range.count; i++) {
        struct source_line line = table->lines.items[range.first + i];
        json_array_append_new(array, json_pack("[ooI]",
                                               json_text(stack_table_string(table, line.function)),
                                               json_text(stack_table_string(table, line.file)),
                                               (json_int_t)line.line));
    }
    return array;
}

static json_t *instruction_json(const struct listing *listing, const struct instruction *each)
{
    double cycles = each->cycles_per_execution;
    return json_pack("{so so so sb sb so so so sb so}", "address", address_json(each->address),
                     "text", json_text(each->text), "target",
                     index_json(listing_jump_target(listing, each)), "fallsThrough",
                     each->flow != FLOW_JUMP && each->flow != FLOW_RETURN, "beginsBlock",
                     each->begins_block, "loop", index_json(each->loop), "places",
                     places_json(listing->table, each->lines), "reasons",
                     reasons_json(each->reasons, each->reason_count), "unexplained",
                     each->unexplained, "cycles", json_measured(cycles));
}

/* A line that has code is listed even if its text cannot be had. */
static void add_lines_around(json_t *array, struct intern *seen, struct source_texts *sources,
                             const struct listing *listing, struct source_line centre)
{
    struct source_line line = {.file = centre.file};
    for (int step = -CONTEXT_LINES; centre.line && step <= CONTEXT_LINES; step++) {
        if ((int64_t)centre.line + step < 1)
            continue;
        line.line = centre.line + (uint32_t)step;
        const char *text = source_texts_line(sources, listing, line);
        if ((text || !step) && intern_add(seen, &line, sizeof line) == json_array_size(array))
            json_array_append_new(
                array, json_pack("[oIo]", json_text(stack_table_string(listing->table, line.file)),
                                 (json_int_t)line.line, json_text(text)));
    }
}

static json_t *source_json(const struct listing *listing, struct source_texts *sources)
{
    json_t *array = json_array();
    struct intern seen = {0};
    vector_each (each, &listing->instructions)
        for (uint32_t i = 0; i < each->lines.count; i++)
            add_lines_around(array, &seen, sources, listing,
                             listing->table->lines.items[each->lines.first + i]);
    intern_free(&seen);
    return array;
}

static json_t *verdicts_json(const struct verdicts *verdicts)
{
    if (!verdicts)
        return json_null();
    json_t *array = json_array();
    vector_each (verdict, &verdicts->all) {
        json_t *object =
            json_pack("{so ss so so}", "loop", index_json(verdict->loop), "kind",
                      verdict_kind_name(verdict->kind), "summary", json_text(verdict->summary),
                      "reasons", reasons_json(verdict->reasons, verdict->reason_count));
        json_array_append_new(array, with_amount(object, verdict->amount));
    }
    return array;
}

static json_t *function_json(const struct listing *listing, const struct verdicts *verdicts,
                             struct source_texts *sources)
{
    json_t *instructions = json_array(), *loops = json_array();
    vector_each (each, &listing->instructions)
        json_array_append_new(instructions,
                              with_amount(instruction_json(listing, each), each->amount));
    vector_each (loop, &listing->loops) {
        json_t *object = json_pack("{sI sI si}", "header", (json_int_t)loop->header, "first",
                                   (json_int_t)loop->first, "depth", (int)loop->depth);
        json_array_append_new(loops, with_amount(object, loop->amount));
    }
    json_t *object =
        json_pack("{so so so so so so}", "name", json_text(listing->function), "module",
                  json_text(listing->module), "instructions", instructions, "loops", loops,
                  "source", source_json(listing, sources), "verdicts", verdicts_json(verdicts));
    return with_amount(object, listing->amount);
}

static bool is_among(const struct listings *listings, const struct listing *listing)
{
    vector_each (each, &listings->all)
        if (each->entry == listing->entry && strcmp(each->path, listing->path) == 0)
            return true;
    return false;
}

/* Those that were asked for, then the hottest others, for the flame graph to lead to. */
static json_t *functions_json(const struct annotation *annotation)
{
    json_t *array = json_array();
    const struct listings *asked = &annotation->listings;
    for (size_t i = 0; i < asked->all.count; i++)
        json_array_append_new(array,
                              function_json(&asked->all.items[i],
                                            annotation->verdicts ? &annotation->verdicts[i] : NULL,
                                            annotation->sources));
    struct listing_options options = *annotation->asked;
    options.function = NULL;
    options.limit = HOT_FUNCTIONS;
    struct listings hot = {0};
    struct error error;
    if (listings_make(&hot, annotation->profile, &options, annotation->notes, &error) < 0)
        notes_add(annotation->notes, "Other functions are not listed: %s.", error.message);
    vector_each (listing, &hot.all)
        if (!is_among(asked, listing))
            json_array_append_new(array, function_json(listing, NULL, annotation->sources));
    listings_free(&hot);
    return array;
}

/* In JSON a '<' can only be inside a string, where it could end the <script>. */
static int write_escaped(const char *bytes, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc(bytes[i], stream);
    return 0;
}

int annotation_write_page(const struct annotation *annotation, FILE *stream,
                          UNUSED struct error *error)
{
    /* These come first, since reading the source may add to the notes. */
    json_t *functions = functions_json(annotation);
    struct profile profile = *annotation->profile;
    profile.notes = annotation->notes;

    page_begin(profile.title ?: "Instructions", stream);
    fprintf(stream, "<style>\n%s</style>\n", listing_style);
    fputs("<noscript>This page needs JavaScript.</noscript>\n", stream);
    page_write_data(&profile, "profile", stream);
    fputs("<script type=\"application/json\" id=\"listings\">", stream);
    json_dump_callback(functions, write_escaped, stream, JSON_COMPACT);
    fputs("</script>\n", stream);
    char *script =
        xasprintf("%s%s%s%s", code_script, panes_script, listing_script, annotate_script);
    page_end(script, stream);
    free(script);
    json_decref(functions);
    return 0;
}
