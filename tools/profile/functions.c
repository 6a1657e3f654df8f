#include "profile/functions.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

enum {
    NAME_COLUMNS_MAX = 100
};

static int compare_rows(const void *first, const void *second)
{
    const struct function_row *a = first, *b = second;
    return COMPARE(b->self.weight, a->self.weight) ?: COMPARE(b->total.weight, a->total.weight)
                                                   ?: strcmp(a->name, b->name);
}

struct function_list functions_of(const struct profile *profile)
{
    const struct stack_table *table = profile->table;
    struct function_list list = {0};
    struct intern ids = {0};
    struct call_list stack = {0};
    VECTOR(const struct profile_row *) counted_for = {0};
    vector_each (row, &profile->rows) {
        stack_table_calls(table, row->stack, &stack);
        vector_each (call, &stack.calls) {
            string_id key[] = {call->line.function, table->modules.items[call->module].path};
            uint32_t id = intern_add(&ids, key, sizeof key);
            struct function_row *function = vector_at(&list.rows, id);
            function->name = stack_table_string(table, key[0]);
            function->module = stack_table_string(table, key[1]);
            if (*vector_at(&counted_for, id) != row)
                amount_add(&function->total, row->amount);
            counted_for.items[id] = row;
            if (call == &stack.calls.items[stack.calls.count - 1])
                amount_add(&function->self, row->amount);
        }
    }
    vector_each (function, &list.rows) {
        function->self_share = profile_share(profile, function->self);
        function->total_share = profile_share(profile, function->total);
    }
    vector_sort(&list.rows, compare_rows);
    vector_free(&counted_for);
    vector_free(&stack.calls);
    intern_free(&ids);
    return list;
}

static void print_row(const struct function_row *row, FILE *stream)
{
    struct text name = {0};
    size_t length = strlen(row->name), shown = length;
    if (length > NAME_COLUMNS_MAX)
        for (shown = NAME_COLUMNS_MAX - 3; shown && (row->name[shown] & 0xc0) == 0x80;)
            shown--;
    text_add_printable(&name, row->name, shown);
    text_add(&name, shown < length ? "..." : "");
    const char *module = path_basename(row->module);
    if (*module && !has_prefix(row->name, module)) {
        text_add(&name, "  (");
        text_add_printable(&name, module, strlen(module));
        text_add(&name, ")");
    }
    fprintf(stream, "  %5.1f%% ± %4.1f  %6.1f%%  %9s  %s\n", 100 * row->self_share.value,
            100 * share_margin(row->self_share), 100 * row->total_share.value,
            with_commas(row->self.samples).text, text_string(&name));
    text_free(&name);
}

void functions_print(const struct function_list *list, size_t limit, FILE *stream)
{
    size_t others = 0;
    double others_share = 0;
    if (list->rows.count)
        fprintf(stream, "    self ±  95%%    total    samples  function\n");
    for (size_t i = 0; i < list->rows.count && list->rows.items[i].self.samples; i++) {
        if (i < limit) {
            print_row(&list->rows.items[i], stream);
        } else {
            others++;
            others_share += list->rows.items[i].self_share.value;
        }
    }
    if (others)
        fprintf(stream, "  %5.1f%% in %s other function%s\n", 100 * others_share,
                with_commas(others).text, plural(others));
}

static json_t *share_json(struct share share, struct amount amount)
{
    return json_pack("{sI sf sf sf}", "samples", (json_int_t)amount.samples, "share", share.value,
                     "low", share.low, "high", share.high);
}

json_t *functions_json(const struct function_list *list, size_t limit)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->rows.count && i < limit; i++) {
        const struct function_row *row = &list->rows.items[i];
        json_array_append_new(array, json_pack("{so so so so}", "name", json_text(row->name),
                                               "module", json_text(row->module), "self",
                                               share_json(row->self_share, row->self), "total",
                                               share_json(row->total_share, row->total)));
    }
    return array;
}
