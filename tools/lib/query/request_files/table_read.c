/* From a file's rows to a table's: which column is the id, and which rows are no requests. */
#include <ctype.h>
#include <string.h>

#include "base/io/file.h"
#include "query/request_files/table_state.h"

#define NO_NAME UINT32_MAX

struct reading {
    struct request_table *table;
    struct rows rows;
    uint32_t id_name, first_row;
    uint64_t forms[ID_FORMS];
    VECTOR(struct column_session) sessions; /* by the file's names */
    struct sighting without_id, too_short;
};

void sighting_add(struct sighting *sighting, uint64_t line, const char *text, size_t length)
{
    if (!sighting->count++)
        *sighting = (struct sighting){1, line, excerpt_of(text, length)};
}

/* Returns a score, which is 0 if no name will do. */
static int find_id_name(const struct intern *names, uint32_t *found)
{
    int best = 0;
    for (uint32_t i = 0; i < intern_count(names); i++) {
        int rank = column_name_among(intern_get(names, i), REQUEST_ID_NAMES);
        if (rank >= 0 && 100 - rank > best) {
            best = 100 - rank;
            *found = i;
        }
    }
    return best;
}

static int score_header(const struct intern *names)
{
    uint32_t unused;
    return find_id_name(names, &unused);
}

static const struct rows_layout LAYOUT = {
    .score_header = score_header,
    .separators = ",;\t|",
    .expected = "header with a request_id column (or trace_id, or id)",
};

static struct column_session *session_of(struct reading *reading, uint32_t name_id)
{
    static const char *const DERIVED[] = {"latency_ms", "latency_class", NULL};
    struct column_session *session = vector_at(&reading->sessions, name_id);
    if (session->column)
        return session;
    const char *name = intern_get(&reading->rows.names, name_id);
    int derived = column_name_among(name, DERIVED); /* latencyMs */
    name = derived < 0 ? name : DERIVED[derived];
    uint32_t column = intern_add_string(&reading->table->names, name);
    (void)vector_at(&reading->table->columns, column);
    session->column = column + 1;
    session->unit = strrchr(name, '_') ? strrchr(name, '_') + 1 : "";
    return session;
}

static bool is_total(const char *text)
{
    static const char *const WORDS[] = {"total",  "totals",  "grand total", "subtotal",
                                        "sum",    "average", "mean",        "summe",
                                        "gesamt", "somme",   "totale"};
    if (!isalpha((uint8_t)*text))
        return false;
    size_t length = strcspn(text, ":");
    for (size_t i = 0; i < ARRAY_LENGTH(WORDS); i++)
        if (strlen(WORDS[i]) == length && strncasecmp(text, WORDS[i], length) == 0)
            return true;
    return false;
}

/* A row of totals, a row of units or a footer has no id, or words in its place. */
static bool is_request(const struct rows *rows, const struct cell *id)
{
    if (!id || !rows->separator)
        return id;
    const char *text = cell_text(rows, id);
    return !is_total(text) && !(rows->cells.count == 1 && rows->width > 1 && strchr(text, ' '));
}

static int add_cells(struct reading *reading, uint32_t row, struct error *error)
{
    const struct rows *rows = &reading->rows;
    vector_each (cell, &rows->cells) {
        const char *text = cell_text(rows, cell);
        if (cell->name == reading->id_name ||
            (!cell->length && has_prefix(intern_get(&rows->names, cell->name), "column_")))
            continue;
        struct column_session *session = session_of(reading, cell->name);
        if (!cell->length)
            continue;
        session_cell(session, text, cell->length, rows->line);
        struct table_column *column = &reading->table->columns.items[session->column - 1];
        if (!table_column_set(column, row, text, cell->length))
            return rows_error(rows, error, "a column holds more than 4 GiB. Leave it out");
    }
    return 0;
}

static int add_row(struct reading *reading, struct error *error)
{
    struct request_table *table = reading->table;
    const struct rows *rows = &reading->rows;
    if (reading->id_name == NO_NAME)
        find_id_name(&rows->names, &reading->id_name);
    const struct cell *cell = rows_cell(rows, reading->id_name);
    if (!is_request(rows, cell)) {
        sighting_add(&reading->without_id, rows->line, "", 0);
        return 0;
    }
    if (rows->cells.count < rows->width)
        sighting_add(&reading->too_short, rows->line, "", 0);
    struct request_id id;
    enum id_form form;
    if (request_id_read(cell_text(rows, cell), cell->length, &id, &form, error) < 0)
        return rows_error(rows, error, "%s", error->message);
    if (table->ids.count >= INT32_MAX)
        return rows_error(rows, error, "more than %d rows", INT32_MAX);
    reading->forms[form]++;
    vector_push(&table->ids, id);
    vector_push(&table->states, (struct row_state){.form = form});
    return add_cells(reading, (uint32_t)table->ids.count - 1, error);
}

static int refuse_empty(const struct reading *reading, struct error *error)
{
    const struct rows *rows = &reading->rows;
    if (reading->id_name != NO_NAME || !reading->without_id.count)
        return error_set(error, 0, "%s has no row with a request id", rows->file.name);
    struct text names = {0};
    rows_list_names(rows, &names);
    error_set(error, 0, "%s has no key request_id (or trace_id, or id). It has: %s",
              rows->file.name, text_string(&names));
    text_free(&names);
    return -1;
}

static void note_rows(const struct rows *rows, const struct sighting *seen, const char *what)
{
    if (seen->count)
        notes_add(rows->notes, "%s: %s row%s %s (%sline %s).", rows->file.name,
                  with_commas(seen->count).text, plural(seen->count), what,
                  seen->count > 1 ? "the first on " : "", with_commas(seen->line).text);
}

static int finish(struct reading *reading, struct error *error)
{
    struct request_table *table = reading->table;
    const struct rows *rows = &reading->rows;
    if (table->ids.count == reading->first_row)
        return refuse_empty(reading, error);
    const char *id_name = intern_get(&rows->names, reading->id_name);
    if (column_name_among(id_name, REQUEST_ID_NAMES) > 0)
        notes_add(rows->notes, "%s has no request_id, so its column %s is taken for that.",
                  rows->file.name, id_name);
    note_rows(rows, &reading->without_id, "without a request id left out");
    note_rows(rows, &reading->too_short, "with fewer cells than the header");
    if (request_ids_look_hex(reading->forms))
        for (size_t row = reading->first_row; row < table->ids.count; row++)
            table->states.items[row].form =
                request_id_change_base(&table->ids.items[row], table->states.items[row].form);
    if (table_settle_values(table, reading->first_row, rows, reading->sessions.items,
                            reading->sessions.count, error) < 0)
        return -1;
    table_index(table, rows->notes);
    return 0;
}

int request_table_read_stream(struct request_table *table, FILE *stream, const char *name,
                              struct notes *notes, struct error *error)
{
    struct reading reading = {
        .table = table, .id_name = NO_NAME, .first_row = request_table_rows(table)};
    int status = rows_open(&reading.rows, stream, name, &LAYOUT, notes, error);
    while (status == 0 && (status = rows_next(&reading.rows, error)) > 0)
        status = add_row(&reading, error);
    if (status == 0)
        status = finish(&reading, error);
    rows_close(&reading.rows);
    vector_free(&reading.sessions);
    return status;
}

int request_table_read(struct request_table *table, const char *path, struct notes *notes,
                       struct error *error)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return error_errno(error, "cannot read %s", path);
    int status = request_table_read_stream(table, stream, path, notes, error);
    fclose(stream);
    return status;
}
