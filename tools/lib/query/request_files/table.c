/* Keeping a table's rows, and finding them by id. */
#include <string.h>

#include "query/request_files/table_state.h"

struct request_table *request_table_new(void)
{
    return xcalloc(1, sizeof(struct request_table));
}

void request_table_free(struct request_table *table)
{
    if (!table)
        return;
    vector_each (column, &table->columns) {
        vector_free(&column->cells);
        intern_free(&column->common);
        text_free(&column->rare);
    }
    vector_free(&table->columns);
    vector_free(&table->ids);
    vector_free(&table->states);
    intern_free(&table->names);
    free(table->slots);
    free(table);
}

static uint32_t code_at(const struct table_column *column, uint32_t row)
{
    return row < column->cells.count ? column->cells.items[row] : 0;
}

const char *table_column_get(const struct table_column *column, uint32_t row)
{
    uint32_t code = code_at(column, row);
    if (code > COMMON_VALUES_MAX)
        return column->rare.bytes + (code - COMMON_VALUES_MAX - 1);
    return code ? intern_get(&column->common, code - 1) : "";
}

bool table_column_set(struct table_column *column, uint32_t row, const char *text, size_t length)
{
    size_t code = 0;
    if (length && intern_count(&column->common) < COMMON_VALUES_MAX) {
        code = intern_add(&column->common, text, length) + 1;
    } else if (length) {
        code = column->rare.length + COMMON_VALUES_MAX + 1;
        if (code > UINT32_MAX)
            return false;
        text_add_bytes(&column->rare, text, length);
        text_add_char(&column->rare, 0);
    }
    *vector_at(&column->cells, row) = (uint32_t)code;
    return true;
}

static size_t first_slot(const struct request_table *table, struct request_id id)
{
    uint64_t hash =
        (id.low ^ id.high * UINT64_C(0xd6e8feb86659fd93)) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (hash >> 32) & (table->slot_count - 1);
}

/* The slot that holds this id, or else the free one where it belongs. */
static uint32_t *find_slot(const struct request_table *table, struct request_id id)
{
    size_t at = first_slot(table, id);
    for (; table->slots[at]; at = (at + 1) & (table->slot_count - 1)) {
        const struct request_id *other = &table->ids.items[table->slots[at] - 1];
        if (other->low == id.low && other->high == id.high)
            break;
    }
    return &table->slots[at];
}

/* Fills the empty cells of `kept` from `row`. Returns a column in which they disagree, or NULL. */
static const char *merge_rows(struct request_table *table, uint32_t kept, uint32_t row)
{
    const char *disputed = NULL;
    for (uint32_t i = 0; i < table->columns.count; i++) {
        struct table_column *column = &table->columns.items[i];
        if (!code_at(column, row))
            continue;
        if (!code_at(column, kept))
            column->cells.items[kept] = code_at(column, row);
        else if (!disputed &&
                 strcmp(table_column_get(column, kept), table_column_get(column, row)) != 0)
            disputed = intern_get(&table->names, i);
    }
    return disputed;
}

static void move_row(struct request_table *table, uint32_t to, uint32_t from)
{
    table->ids.items[to] = table->ids.items[from];
    table->states.items[to] = table->states.items[from];
    vector_each (column, &table->columns)
        if (to < column->cells.count)
            column->cells.items[to] = code_at(column, from);
}

static void keep_rows(struct request_table *table, uint32_t count)
{
    table->ids.count = table->states.count = count;
    vector_each (column, &table->columns)
        while (column->cells.count > count)
            column->cells.items[--column->cells.count] = 0;
}

void table_index(struct request_table *table, struct notes *notes)
{
    enum {
        AHEAD = 16 /* rows whose slots are fetched early, since nearly each is a cache miss */
    };
    for (table->slot_count = 16; table->slot_count < 2 * table->ids.count;)
        table->slot_count *= 2;
    free(table->slots);
    table->slots = xcalloc(table->slot_count, sizeof *table->slots);
    uint32_t kept = 0, ambiguous = 0;
    struct text example = {0};
    for (uint32_t row = 0; row < table->ids.count; row++) {
        if (row + AHEAD < table->ids.count)
            __builtin_prefetch(&table->slots[first_slot(table, table->ids.items[row + AHEAD])]);
        uint32_t *slot = find_slot(table, table->ids.items[row]);
        if (!*slot) {
            if (kept != row)
                move_row(table, kept, row);
            *slot = ++kept;
            continue;
        }
        const char *disputed = merge_rows(table, *slot - 1, row);
        struct row_state *state = &table->states.items[*slot - 1];
        if (disputed && !state->ambiguous && !ambiguous++) {
            request_id_write(table->ids.items[row], &example);
            text_printf(&example, ", in %s", excerpt_of(disputed, strlen(disputed)).text);
        }
        state->ambiguous |= disputed || table->states.items[row].ambiguous;
    }
    keep_rows(table, kept);
    if (ambiguous)
        notes_add(notes,
                  "The table has rows that disagree for %s request id%s (the first is %s). Such a "
                  "request gets none of the table's labels.",
                  with_commas(ambiguous).text, plural(ambiguous), example.bytes);
    text_free(&example);
}

uint32_t table_row_of(const struct request_table *table, struct request_id id)
{
    uint32_t slot = table->slots ? *find_slot(table, id) : 0;
    return slot ? slot - 1 : NO_ROW;
}

uint32_t request_table_find(const struct request_table *table, struct request_id id)
{
    uint32_t row = table_row_of(table, id);
    return row != NO_ROW && table->states.items[row].ambiguous ? AMBIGUOUS_ROW : row;
}

uint32_t request_table_rows(const struct request_table *table)
{
    return (uint32_t)table->ids.count;
}

uint32_t request_table_columns(const struct request_table *table)
{
    return intern_count(&table->names);
}

const char *request_table_column_name(const struct request_table *table, uint32_t column)
{
    return intern_get(&table->names, column);
}

const char *request_table_cell(struct request_table *table, uint32_t row, uint32_t column)
{
    return table_column_get(&table->columns.items[column], row);
}
