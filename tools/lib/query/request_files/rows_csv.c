/* Separated values: finding the header and the separator, and splitting rows. */
#include <ctype.h>
#include <string.h>

#include "query/request_files/rows.h"

static const char *skip_blanks(const char *at, const char *end, char separator)
{
    while (at < end && (*at == ' ' || (*at == '\t' && separator != '\t')))
        at++;
    return at;
}

static const char *find_separator(const char *at, const char *end, char separator)
{
    while (at < end && *at != separator && !(separator == ' ' && *at == '\t'))
        at++;
    return at;
}

/* Adds what is in the quotes that open at file.at, and moves past them. They may hold line ends,
 * unless a line is only being tried as the header. */
static int read_quoted(struct rows *rows, bool trying, struct error *error)
{
    struct text_file *file = &rows->file;
    for (file->at++;;) {
        const char *quote = memchr(file->at, '"', (size_t)(file->end - file->at));
        text_add_bytes(&rows->texts, file->at, (size_t)((quote ? quote : file->end) - file->at));
        file->at = quote ? quote + 1 : file->end;
        if (quote && *file->at == '"') {
            text_add_char(&rows->texts, *file->at++);
            continue;
        }
        if (quote || trying)
            break;
        text_add_char(&rows->texts, '\n');
        int status = rows->texts.length > TEXT_LINE_MAX ? 0 : text_file_next(file, error);
        if (status == 0)
            return rows_error(rows, error,
                              "a quote is never closed. Close it, and write \"\" for "
                              "a quote inside a cell");
        if (status < 0)
            return -1;
    }
    const char *after = skip_blanks(file->at, file->end, rows->separator);
    if (file->line == rows->line || after == file->end || *after == rows->separator)
        return 0;
    return rows_error(rows, error, "a quote is not closed, and takes in the rows up to line %s",
                      with_commas(file->line).text);
}

/* Cells are named by their place. */
static int split(struct rows *rows, bool trying, struct error *error)
{
    struct text_file *file = &rows->file;
    rows->line = file->line;
    rows->cells.count = 0;
    text_truncate(&rows->texts, 0);
    for (;; file->at++) {
        size_t from = rows->texts.length;
        file->at = skip_blanks(file->at, file->end, rows->separator);
        if (file->at == file->end && rows->separator == ' ')
            return 0;
        if (*file->at == '"' && read_quoted(rows, trying, error) < 0)
            return -1;
        const char *end = find_separator(file->at, file->end, rows->separator);
        text_add_bytes(&rows->texts, file->at, (size_t)(end - file->at));
        rows_end_cell(rows, (uint32_t)rows->cells.count, from);
        file->at = end;
        if (end == file->end)
            return 0;
    }
}

static size_t filled_width(const struct rows *rows)
{
    size_t width = rows->cells.count;
    while (width && !rows->cells.items[width - 1].length)
        width--;
    return width;
}

/* Each column gets a name of its own: column_3 if it has none, and x_2 for a second x. */
static void name_columns(struct rows *rows)
{
    struct text *name = &rows->key;
    intern_free(&rows->names);
    for (uint32_t i = 0, same; i < rows->cells.count && i < ROWS_NAMES_MAX; i++) {
        const struct cell *cell = &rows->cells.items[i];
        column_name_write(cell_text(rows, cell), cell->length, name);
        if (!name->length)
            text_printf(name, "column_%u", i + 1);
        size_t stem = name->length;
        for (int copy = 2; intern_find(&rows->names, name->bytes, name->length, &same); copy++) {
            text_truncate(name, stem);
            text_printf(name, "_%d", copy);
        }
        intern_add(&rows->names, name->bytes, name->length);
    }
}

/* Reads `sep=;` and `decimal=,`, which a spreadsheet may have quoted or padded. */
static void read_setting(const struct text_file *file, const char *key, char *value)
{
    const char *at = file->at + (*file->at == '"');
    size_t length = strlen(key);
    if (strncasecmp(at, key, length) == 0 && at + length < file->end &&
        !isalnum((uint8_t)at[length]))
        *value = at[length];
}

struct header_choice {
    long score;
    uint64_t line;
    char separator;
    bool is_data; /* the file has no header, and this is its first row */
};

static void skip_hash(struct text_file *file)
{
    file->at += *file->at == '#';
}

static void try_line(struct rows *rows, const struct rows_layout *layout, char separator,
                     struct header_choice *best)
{
    const char *start = rows->file.at;
    struct error unused;
    rows->separator = separator;
    skip_hash(&rows->file);
    split(rows, true, &unused);
    rows->file.at = start;
    name_columns(rows);
    size_t width = filled_width(rows);
    long score = layout->score_header(&rows->names);
    /* Between a title that says "Request ID" and the header, the wider wins. */
    score = score ? score * ROWS_NAMES_MAX + (long)width : 0;
    bool is_data = !score && layout->default_names && width == layout->default_count &&
                   *start != '#' && isdigit((uint8_t)*cell_text(rows, rows->cells.items)) &&
                   isdigit((uint8_t)*cell_text(rows, rows->cells.items + 1));
    if (score + is_data > best->score)
        *best = (struct header_choice){score + is_data, rows->line, separator, is_data};
}

static int choose_header(struct rows *rows, const struct rows_layout *layout,
                         struct header_choice *best, struct error *error)
{
    struct text_file *file = &rows->file;
    struct excerpt first = {""};
    char stated[2] = "";
    int status = 0;
    while (file->line < ROWS_TITLE_LINES && (status = text_file_next(file, error)) > 0) {
        if (!best->score) {
            read_setting(file, "sep=", stated);
            read_setting(file, "decimal=", &rows->decimal_mark);
        }
        if (!*first.text && !rows_is_remark(file->at, file->end))
            first = excerpt_of(file->at, (size_t)(file->end - file->at));
        for (const char *each = *stated ? stated : layout->separators; *each; each++)
            try_line(rows, layout, *each, best);
    }
    if (status < 0 || best->score)
        return status;
    return error_set(error, 0, "%s has no %s. It begins '%s'", file->name, layout->expected,
                     first.text);
}

int rows_csv_open(struct rows *rows, const struct rows_layout *layout, struct error *error)
{
    struct text_file *file = &rows->file;
    struct header_choice best = {0};
    if (choose_header(rows, layout, &best, error) < 0)
        return -1;
    rows->separator = best.separator;
    text_file_rewind(file);
    while (file->line < best.line - best.is_data)
        if (text_file_next(file, error) < 0)
            return -1;
    if (best.is_data) {
        intern_free(&rows->names);
        for (; rows->width < layout->default_count; rows->width++)
            intern_add_string(&rows->names, layout->default_names[rows->width]);
        return 0;
    }
    text_add_bytes(&rows->header, file->at, (size_t)(file->end - file->at));
    skip_hash(file);
    if (split(rows, false, error) < 0)
        return -1;
    if (filled_width(rows) > ROWS_NAMES_MAX)
        return rows_error(rows, error, "more than %d columns", ROWS_NAMES_MAX);
    name_columns(rows);
    rows->width = intern_count(&rows->names);
    return 0;
}

/* Whether a line is empty cells, a rule such as |---|---|, a comment, or the header again. */
static bool holds_no_row(const struct rows *rows)
{
    const struct text_file *file = &rows->file;
    size_t length = (size_t)(file->end - file->at);
    if (length && length == rows->header.length && !memcmp(file->at, rows->header.bytes, length))
        return true;
    return strspn(file->at, ",;\t |\"-=+:_*\x1a") >= length || rows_is_remark(file->at, file->end);
}

int rows_csv_next(struct rows *rows, struct error *error)
{
    struct text_file *file = &rows->file;
    int status;
    while ((status = text_file_next(file, error)) > 0 && holds_no_row(rows))
        continue;
    if (status <= 0)
        return status;
    status = split(rows, false, error);
    if (file->unterminated && file->line == rows->line &&
        (status < 0 || rows->cells.count < rows->width)) {
        rows_note_torn(rows);
        return 0;
    }
    if (status < 0)
        return -1;
    if (filled_width(rows) > rows->width)
        return rows_error(rows, error,
                          "%zu cells for %zu columns. Put quotes around a value that holds a '%c'",
                          filled_width(rows), rows->width, rows->separator);
    if (rows->cells.count > rows->width)
        rows->cells.count = rows->width;
    return 1;
}
