/* The table of --by: one row for each group. */
#include "base/clock.h"
#include "report/result.h"
#include "report/table.h"

static void add_heading(struct table *table, const struct result *result, bool has_requests)
{
    const struct profile *profile = result->selected->profile;
    for (size_t i = 0; i < result->query->by.count; i++)
        table_add(table, LEFT, "%s", result->query->by.items[i]);
    table_add(table, RIGHT, "%s", profile->uncounted ? "share" : "share ±  95%");
    table_add(table, RIGHT, "%s", result->selected->metric);
    static const char *const of_requests[] = {"requests", "per request", "median", "p99"};
    for (size_t i = 0; has_requests && i < ARRAY_LENGTH(of_requests); i++)
        table_add(table, RIGHT, "%s", of_requests[i]);
    table_add(table, LEFT, "top function");
    table_end_row(table);
}

static void add_requests(struct table *table, const struct profile *profile,
                         const struct group *group)
{
    const struct request_totals *totals = &group->requests;
    double each =
        totals->requests ? (double)group->profile->total.weight / (double)totals->requests : 0;
    table_add(table, RIGHT, "%s", totals->requests ? with_commas(totals->requests).text : "-");
    table_add(table, RIGHT, "%s", totals->requests ? profile_weight_text(profile, each).text : "-");
    table_add(table, RIGHT, "%s",
              totals->timed ? duration_text((uint64_t)totals->latency_median_ns).text : "-");
    table_add(table, RIGHT, "%s",
              totals->timed ? duration_text((uint64_t)totals->latency_p99_ns).text : "-");
}

static void add_group(struct table *table, const struct result *result, const struct group *group,
                      bool has_requests)
{
    const struct profile *profile = result->selected->profile;
    for (size_t i = 0; i < result->query->by.count; i++)
        table_add(table, LEFT, "%s", group->values[i] ?: "(none)");
    struct share share = profile_share(profile, group->profile->total);
    if (!profile->total.weight)
        table_add(table, RIGHT, "-");
    else if (profile->uncounted)
        table_add(table, RIGHT, "%.1f%%", 100 * share.value);
    else
        table_add(table, RIGHT, "%.1f%% ± %4.1f", 100 * share.value, 100 * share_margin(share));
    table_add(table, RIGHT, "%s",
              profile_weight_text(profile, (double)group->profile->total.weight).text);
    if (has_requests)
        add_requests(table, profile, group);
    struct function_row top = top_function(group->profile);
    if (top.name)
        table_add(table, LEFT, "%.60s (%.0f%%)", top.name, 100 * top.self_share.value);
    else
        table_add(table, LEFT, "-");
    table_end_row(table);
}

void result_print_groups(const struct result *result, FILE *stream)
{
    const struct query_result *selected = result->selected;
    bool has_requests = false;
    vector_each (group, &selected->groups)
        has_requests |= group->requests.requests > 0;
    struct table table = {0};
    struct amount others = {0};
    add_heading(&table, result, has_requests);
    for (size_t i = 0; i < selected->groups.count; i++) {
        if (i < result->top)
            add_group(&table, result, &selected->groups.items[i], has_requests);
        else
            amount_add(&others, selected->groups.items[i].profile->total);
    }
    table_print(&table, stream);
    if (selected->groups.count > result->top)
        fprintf(stream, "  %.1f%% in %s other group%s; --top shows more\n",
                100 * profile_share(selected->profile, others).value,
                with_commas(selected->groups.count - result->top).text,
                plural(selected->groups.count - result->top));
}
