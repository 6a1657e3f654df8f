/* Changes of regime, for people and for programs. */
#include "base/json.h"
#include "fleet/query/notes.h"
#include "fleet/query/query.h"

static void regime_describe(const struct regime *regime, struct text *text)
{
    text_add_printable_string(text, regime->function);
    text_printf(text, " took %.1f%% from %s", 100 * regime->share_inside,
                fleet_time_text(regime->from_ns).text);
    if (regime->lasting)
        text_printf(text, " on, and %.1f%% before.", 100 * regime->share_outside);
    else
        text_printf(text, " to %s, and %.1f%% otherwise.", fleet_time_text(regime->to_ns).text,
                    100 * regime->share_outside);
    if (regime->diluted)
        text_add(text, " Its buckets may have diluted it: it may have been shorter and stronger.");
}

void change_points_add_notes(const struct fleet_result *answer, const char *prefix,
                             struct notes *notes)
{
    vector_each (regime, &answer->regimes) {
        struct text sentence = {0};
        regime_describe(regime, &sentence);
        notes_add(notes, "%s%s", prefix, sentence.bytes);
        text_free(&sentence);
    }
}

json_t *change_points_json(const struct fleet_result *answer)
{
    json_t *array = json_array();
    vector_each (regime, &answer->regimes) {
        struct text text = {0};
        regime_describe(regime, &text);
        json_array_append_new(
            array, json_pack("{sI sI so sf sf sb sb so}", "from_ns", (json_int_t)regime->from_ns,
                             "to_ns", (json_int_t)regime->to_ns, "function",
                             json_text(regime->function), "share_inside", regime->share_inside,
                             "share_outside", regime->share_outside, "lasting", regime->lasting,
                             "diluted", regime->diluted, "text", json_text(text.bytes)));
        text_free(&text);
    }
    return array;
}
