/* The report for programs. It is `cst sample`'s summary and more; docs/reference/report.md lists
 * the keys. */

#include "base/json.h"
#include "profile/summary.h"
#include "report/result.h"

static json_t *requests_json(const struct request_totals *totals)
{
    if (!totals->requests)
        return json_null();
    json_t *latency = !totals->timed
                          ? json_null()
                          : json_pack("{so so so}", "mean", json_measured(totals->latency_mean_ns),
                                      "median", json_measured(totals->latency_median_ns), "p99",
                                      json_measured(totals->latency_p99_ns));
    return json_pack("{sI sI so so so so so}", "count", (json_int_t)totals->requests, "timed",
                     (json_int_t)totals->timed, "latency_ns", latency, "cpu_ns",
                     json_measured(totals->cpu_ns), "asleep_ns", json_measured(totals->asleep_ns),
                     "runnable_ns", json_measured(totals->runnable_ns), "parked_ns",
                     json_measured(totals->parked_ns));
}

static json_t *part_json(const struct profile *profile, struct amount part, struct amount whole)
{
    return json_pack("{so sI so}", "samples",
                     profile->uncounted ? json_null() : json_integer((json_int_t)part.samples),
                     "weight", (json_int_t)part.weight, "share",
                     whole.weight ? json_real((double)part.weight / (double)whole.weight)
                                  : json_null());
}

static json_t *join_json(const struct query_result *selected)
{
    const struct join_totals *join = &selected->join;
    if (!join->attempted)
        return json_null();
    const struct profile *profile = selected->profile;
    struct amount whole = join_whole(join);
    return json_pack("{sI sI so so so so so}", "requests", (json_int_t)join->requests,
                     "requests_in_table", (json_int_t)join->requests_in_table, "joined",
                     part_json(profile, join->joined, whole), "outside",
                     part_json(profile, join->outside, whole), "uncertain",
                     part_json(profile, join->uncertain, whole), "not_in_table",
                     part_json(profile, join->not_in_table, whole), "ambiguous",
                     part_json(profile, join->ambiguous, whole));
}

static json_t *top_functions_json(const struct profile *profile, size_t limit)
{
    struct function_list functions = functions_of(profile);
    json_t *array = functions_json(&functions, limit);
    vector_free(&functions.rows);
    return array;
}

static json_t *group_json(const struct result *result, const struct group *group)
{
    json_t *object = share_json(result->selected->profile, group->profile->total);
    json_t *labels = json_object();
    for (size_t i = 0; i < result->query->by.count; i++) {
        json_t *key = json_text(result->query->by.items[i]);
        json_object_set_new(labels, json_string_value(key), json_text(group->values[i]));
        json_decref(key);
    }
    double requests = (double)group->requests.requests;
    json_object_set_new(object, "labels", labels);
    json_object_set_new(object, "requests", requests_json(&group->requests));
    json_object_set_new(object, "weight_per_request",
                        requests > 0 ? json_real((double)group->profile->total.weight / requests)
                                     : json_null());
    json_object_set_new(object, "functions", top_functions_json(group->profile, result->top));
    return object;
}

static json_t *names_json(struct names names)
{
    json_t *array = json_array();
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(array, json_text(names.items[i]));
    return array;
}

static json_t *fleet_json(const struct fleet_result *fleet)
{
    return json_pack("{sI sI sI sI sb so}", "from_ns", (json_int_t)fleet->from_ns, "to_ns",
                     (json_int_t)fleet->to_ns, "lost", (json_int_t)fleet->losses.lost, "dropped",
                     (json_int_t)fleet->losses.dropped, "too_few_samples", fleet->too_few_samples,
                     "regimes", change_points_json(fleet));
}

json_t *result_json(const struct result *result)
{
    const struct query *query = result->query;
    const struct query_result *selected = result->selected;
    json_t *document = summary_json(selected->profile), *groups = json_array(),
           *also = json_object();
    vector_each (group, &selected->groups)
        json_array_append_new(groups, group_json(result, group));
    for (size_t i = 0; i < ARRAY_LENGTH(result->companions) && result->companions[i].metric; i++)
        json_object_set_new(also, result->companions[i].metric,
                            json_integer((json_int_t)result->companions[i].bytes));
    struct text where = {0};
    if (query->where.conditions.count)
        selector_write(&query->where, &where);
    json_object_update_new(
        document,
        json_pack("{so so so so so so so so so so so}", "title",
                  json_text(selected->profile->title), "inputs", names_json(query->inputs),
                  "metric", json_text(selected->metric), "where", json_text(where.bytes), "by",
                  names_json(query->by), "unfiltered",
                  part_json(selected->profile, selected->unfiltered, selected->unfiltered),
                  "related_bytes", also, "requests", requests_json(&selected->requests), "join",
                  join_json(selected), "groups", groups, "functions",
                  result->fleet ? functions_json(&result->fleet->functions, SIZE_MAX)
                                : top_functions_json(selected->profile, SIZE_MAX)));
    if (result->fleet)
        json_object_set_new(document, "fleet", fleet_json(result->fleet));
    text_free(&where);
    return document;
}
