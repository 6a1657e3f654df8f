#include "profile/compare/difference_json.h"

#include "base/json.h"
#include "profile/compare/compare.h"

static json_t *change_json(struct change change)
{
    return json_pack("{so so so so sb}", "before", json_measured(change.before), "after",
                     json_measured(change.after), "low", json_measured(change.low), "high",
                     json_measured(change.high), "significant", change.significant);
}

/* Its own share is at the top, and that with its callees under "total". */
static json_t *function_json(const struct function_change *function)
{
    json_t *object = json_pack("{so}", "name", json_text(function->name));
    json_t *self = change_json(function->self);
    json_object_update(object, self);
    json_decref(self);
    json_object_set_new(object, "total", change_json(function->total));
    return object;
}

static json_t *side_json(const char *name, struct evidence evidence)
{
    static const char *const spreads[] = {[SPREAD_SLICES] = "slices", [SPREAD_RUNS] = "runs"};
    return json_pack(
        "{so sI so so sI}", "name", json_text(name), "runs", (json_int_t)evidence.runs, "samples",
        evidence.counted ? json_integer((json_int_t)evidence.samples) : json_null(), "spread",
        json_text(spreads[evidence.spread]), "parts", (json_int_t)evidence.parts);
}

static json_t *total_json(const struct difference *difference)
{
    if (!difference->total_known)
        return json_null();
    json_t *total = change_json(difference->total);
    json_object_set_new(total, "unit", json_text(difference->total_unit));
    return total;
}

json_t *difference_json(const struct difference *difference)
{
    json_t *functions = json_array();
    vector_each (function, &difference->functions)
        json_array_append_new(functions, function_json(function));
    const char *verdict = difference->different ? "different" : "no-evidence";
    return json_pack(
        "{so so so so so so sf sI sf so so}", "title", json_text(difference->title), "verdict",
        json_text(difference->judged ? verdict : NULL), "headline", json_text(difference->headline),
        "before", side_json(difference->before_name, difference->before), "after",
        side_json(difference->after_name, difference->after), "total", total_json(difference),
        "alpha", COMPARE_ALPHA, "tests", (json_int_t)difference->tests, "allowance",
        difference->allowance, "functions", functions, "notes", json_notes(&difference->notes));
}
