#include "base/json.h"
#include "fleet/client/remote_wire.h"
#include "profile/formats/pprof.h"

void remote_shape_query(struct fleet_query *query, bool for_comparison)
{
    query->for_comparison = for_comparison;
    query->groups_only = false;
    query->top = for_comparison ? 0 : SIZE_MAX;
}

static json_t *part_json(struct amount amount, struct share share)
{
    return json_pack("[IIfff]", (json_int_t)amount.samples, (json_int_t)amount.weight, share.value,
                     share.low, share.high);
}

static json_t *head_json(const struct fleet_result *result)
{
    const struct profile *profile = result->profile;
    json_t *functions = json_array(), *change_points = json_array(), *cells = json_array();
    vector_each (row, &result->functions.rows)
        json_array_append_new(functions,
                              json_pack("[oooo]", json_text(row->name), json_text(row->module),
                                        part_json(row->self, row->self_share),
                                        part_json(row->total, row->total_share)));
    vector_each (change_point, &result->change_points)
        json_array_append_new(change_points,
                              json_pack("[IIoffbb]", (json_int_t)change_point->from_ns,
                                        (json_int_t)change_point->to_ns,
                                        json_text(change_point->function),
                                        change_point->share_inside, change_point->share_outside,
                                        change_point->lasting, change_point->diluted));
    vector_each (cell, &profile->slices.cells) {
        json_array_append_new(cells, json_integer(cell->row));
        json_array_append_new(cells, json_integer(cell->slice));
        json_array_append_new(cells, json_integer((json_int_t)cell->weight));
    }
    return json_pack(
        "{so so so sb sb sI sI sI sI sb sf so so so so sI sb}", "metric", json_text(result->metric),
        "title", json_text(profile->title), "event", json_text(profile->event), "is_time",
        profile->weight_is_time, "is_bytes", profile->weight_is_bytes, "from_ns",
        (json_int_t)result->from_ns, "to_ns", (json_int_t)result->to_ns, "lost",
        (json_int_t)result->losses.lost, "dropped", (json_int_t)result->losses.dropped,
        "too_few_samples", result->too_few_samples, "squared_weights", profile->squared_weights,
        "notes", json_notes(&result->notes), "functions", functions, "regimes", change_points,
        "cells", cells, "covered_ns", (json_int_t)result->covered_ns, "is_gauge", result->is_gauge);
}

/* Cells know their rows by number, and a pprof file promises no order. So a label has the number.
 */
static struct profile *with_row_numbers(const struct profile *profile)
{
    struct profile *numbered = profile_new_like(profile);
    for (size_t i = 0; i < profile->rows.count; i++) {
        struct profile_row row = profile->rows.items[i];
        char number[24];
        snprintf(number, sizeof number, "%zu", i);
        row.labels = labels_with(profile->table, row.labels, REMOTE_LABEL_ROW, number);
        profile_add_amount(numbered, row, 0, 0);
    }
    return numbered;
}

int remote_pack(const struct fleet_result *result, FILE *stream, struct error *error)
{
    json_t *head = head_json(result);
    if (!head)
        return error_set(error, 0, "the result cannot be written as JSON");
    json_dumpf(head, stream, JSON_COMPACT);
    json_decref(head);
    fputc('\n', stream);
    const struct profile *profile = result->profile;
    struct profile *numbered = profile->slices.cells.count ? with_row_numbers(profile) : NULL;
    int status = pprof_write(numbered ?: profile, stream, error);
    profile_free(numbered);
    return status;
}
