/* Change points, for people and for programs. */
#include "base/json.h"
#include "fleet/query/notes.h"
#include "fleet/query/query.h"

static void change_point_describe(const struct change_point *change_point, struct text *text)
{
    text_add_printable_string(text, change_point->function);
    text_printf(text, " took %.1f%% from %s", 100 * change_point->share_inside,
                fleet_time_text(change_point->from_ns).text);
    if (change_point->lasting)
        text_printf(text, " on, and %.1f%% before.", 100 * change_point->share_outside);
    else
        text_printf(text, " to %s, and %.1f%% otherwise.",
                    fleet_time_text(change_point->to_ns).text, 100 * change_point->share_outside);
    if (change_point->diluted)
        text_add(text, " Its buckets may have diluted it: it may have been shorter and stronger.");
}

void change_points_add_notes(const struct fleet_result *result, const char *prefix,
                             struct notes *notes)
{
    vector_each (change_point, &result->change_points) {
        struct text sentence = {0};
        change_point_describe(change_point, &sentence);
        notes_add(notes, "%s%s", prefix, sentence.bytes);
        text_free(&sentence);
    }
}

json_t *change_points_json(const struct fleet_result *result)
{
    json_t *array = json_array();
    vector_each (change_point, &result->change_points) {
        struct text text = {0};
        change_point_describe(change_point, &text);
        json_array_append_new(
            array,
            json_pack("{sI sI so sf sf sb sb so}", "from_ns", (json_int_t)change_point->from_ns,
                      "to_ns", (json_int_t)change_point->to_ns, "function",
                      json_text(change_point->function), "share_inside", change_point->share_inside,
                      "share_outside", change_point->share_outside, "lasting",
                      change_point->lasting, "diluted", change_point->diluted, "text",
                      json_text(text.bytes)));
        text_free(&text);
    }
    return array;
}
