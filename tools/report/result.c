#include "report/result.h"

char *group_name(const struct query *query, const struct group *group)
{
    struct text name = {0};
    for (size_t i = 0; i < query->by.count; i++)
        text_printf(&name, "%s%s=%s", i ? "," : "", query->by.items[i],
                    group->values[i] ?: "(none)");
    return name.bytes;
}

struct function_row top_function(const struct profile *profile)
{
    struct function_list functions = functions_of(profile);
    struct function_row top = {0};
    if (functions.rows.count)
        top = functions.rows.items[0];
    vector_free(&functions.rows);
    return top;
}

struct amount join_whole(const struct join_totals *join)
{
    struct amount whole = join->joined;
    amount_add(&whole, join->outside);
    amount_add(&whole, join->uncertain);
    amount_add(&whole, join->not_in_table);
    amount_add(&whole, join->ambiguous);
    return whole;
}
