#include "query/request_files/rows.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

enum {
    NAMES_LISTED = 12
};

void column_name_write(const char *bytes, size_t length, struct text *name)
{
    bool gap = false;
    text_truncate(name, 0);
    for (const char *at = bytes, *end = bytes + length; at < end; at++) {
        uint8_t byte = (uint8_t)*at;
        size_t space = space_length(at, end);
        if (space || (byte < 0x80 && !isalnum(byte) && byte != '.')) {
            gap = name->length > 0;
            at += space ? space - 1 : 0;
            continue;
        }
        if (gap)
            text_add_char(name, '_');
        gap = false;
        /* The capitals of Latin-1 are c3 80 to c3 9e in UTF-8, but for the times sign. */
        bool accented = at > bytes && at[-1] == '\xc3' && byte <= 0x9e && byte != 0x97;
        text_add_char(name, (char)(accented || (byte >= 'A' && byte <= 'Z') ? byte + 0x20 : byte));
    }
}

static bool same_letters(const char *left, const char *right)
{
    for (;; left++, right++) {
        left += strspn(left, "_.");
        right += strspn(right, "_.");
        if (*left != *right || !*left)
            return *left == *right;
    }
}

int column_name_among(const char *name, const char *const *list)
{
    for (int i = 0; list[i]; i++)
        if (same_letters(name, list[i]))
            return i;
    return -1;
}

int rows_error(const struct rows *rows, struct error *error, const char *format, ...)
{
    char cause[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return error_set(error, 0, "%s, line %s: %s", rows->file.name, with_commas(rows->line).text,
                     cause);
}

void rows_note_torn(const struct rows *rows)
{
    notes_add(rows->notes,
              "%s, line %s: the file ends in the middle of this row, which is left out.",
              rows->file.name, with_commas(rows->line).text);
}

void rows_list_names(const struct rows *rows, struct text *text)
{
    uint32_t count = intern_count(&rows->names);
    for (uint32_t i = 0; i < count && i < NAMES_LISTED; i++) {
        const char *name = intern_get(&rows->names, i);
        text_printf(text, "%s%s", i ? ", " : "", excerpt_of(name, strlen(name)).text);
    }
    text_add(text, count > NAMES_LISTED ? ", ..." : "");
}

void rows_end_cell(struct rows *rows, uint32_t name, size_t from)
{
    text_add_char(&rows->texts, 0);
    char *bytes = rows->texts.bytes;
    const char *at = bytes + from, *end = bytes + rows->texts.length - 1;
    trim_spaces(&at, &end);
    bytes[end - bytes] = 0;
    struct cell cell = {name, (uint32_t)(at - bytes), (uint32_t)(end - at)};
    vector_push(&rows->cells, cell);
}

const struct cell *rows_cell(const struct rows *rows, uint32_t name)
{
    vector_each (cell, &rows->cells)
        if (cell->name == name && cell->length)
            return cell;
    return NULL;
}

bool rows_is_remark(const char *at, const char *end)
{
    trim_spaces(&at, &end);
    if (at == end)
        return true;
    if (*at == '#') /* but #17 may be an id, and #N/A a value */
        return at + 1 == end || at[1] == ' ' || at[1] == '#';
    if (*at == '/')
        return strncmp(at, "// ", 3) == 0;
    return *at == '`' && strncmp(at, "```", 3) == 0;
}

static bool begins_json(const char *at, const char *end)
{
    trim_spaces(&at, &end);
    if (*at != '{' && *at != '[')
        return false;
    const char *next = at + 1 + strspn(at + 1, " \t");
    return next >= end || strchr(*at == '{' ? "\"'}" : "{]", *next);
}

int rows_open(struct rows *rows, FILE *stream, const char *name, const struct rows_layout *layout,
              struct notes *notes, struct error *error)
{
    *rows = (struct rows){.notes = notes};
    struct text_file *file = &rows->file;
    if (text_file_open(file, stream, name, error) < 0)
        return -1;
    file->may_rewind = true;
    int status;
    while ((status = text_file_next(file, error)) > 0 && rows_is_remark(file->at, file->end))
        continue;
    if (status <= 0)
        return status < 0 ? -1 : error_set(error, 0, "%s is empty", name);
    bool is_json = begins_json(file->at, file->end);
    text_file_rewind(file);
    status = is_json ? 0 : rows_csv_open(rows, layout, error);
    file->may_rewind = false;
    return status;
}

int rows_next(struct rows *rows, struct error *error)
{
    return rows->separator ? rows_csv_next(rows, error) : rows_json_next(rows, error);
}

void rows_close(struct rows *rows)
{
    text_file_close(&rows->file);
    intern_free(&rows->names);
    intern_free(&rows->keys);
    vector_free(&rows->cells);
    vector_free(&rows->name_of_key);
    text_free(&rows->texts);
    text_free(&rows->header);
    text_free(&rows->key);
}
