/* What a column's values mean. Whether 1,234 is above or below 2 depends on the other cells, so
 * numbers are rewritten once the whole file has been seen. */
#include <string.h>

#include "query/request_files/number_forms.h"
#include "query/request_files/table_state.h"

static bool means_missing(const char *text)
{
    static const char *const WORDS[] = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n"};
    for (size_t i = 0; i < ARRAY_LENGTH(WORDS); i++)
        if (strcasecmp(text, WORDS[i]) == 0)
            return true;
    return false;
}

/* "12 ms" is 12 in a column whose name ends in _ms. */
static size_t without_unit(const struct column_session *session, const char *text, size_t length)
{
    size_t unit = strlen(session->unit);
    if (!unit || unit >= length || strcasecmp(text + length - unit, session->unit) != 0)
        return length;
    const char *end = text + length - unit;
    trim_spaces(&text, &end);
    return (size_t)(end - text);
}

/* Most cells are plain words or plain numbers, and are told at a glance. */
static bool session_plain(struct column_session *session, const char *text, size_t length,
                          uint64_t line)
{
    size_t whole = 0, end;
    while (text[whole] >= '0' && text[whole] <= '9')
        whole++;
    for (end = whole + (text[whole] == '.'); text[end] >= '0' && text[end] <= '9';)
        end++;
    if (!whole || end < length || end == whole + 1)
        return false;
    session->numbers++;
    if (end == whole + 4 && whole <= 3 && *text != '0')
        sighting_add(&session->either_point, line, text, length);
    else
        session->with_point += end > whole;
    return true;
}

void session_cell(struct column_session *session, const char *text, size_t length, uint64_t line)
{
    if (session_plain(session, text, length, line))
        return;
    struct plain_number by_point, by_comma;
    bool is_word = (*text | 0x20) >= 'a' && (*text | 0x20) <= 'z';
    size_t bare = is_word ? 0 : without_unit(session, text, length);
    bool point = bare && number_read(text, bare, '.', &by_point);
    bool comma = bare && number_read(text, bare, ',', &by_comma);
    if (!point && !comma) {
        if ((!is_word || (*text | 0x20) == 'n') && means_missing(text))
            session->to_rewrite++;
        else
            sighting_add(&session->words, line, text, length);
        return;
    }
    session->numbers++;
    session->to_rewrite++;
    session->with_point += !comma;
    session->with_comma += !point;
    if (point && comma && strcmp(by_point.text, by_comma.text) != 0)
        sighting_add(strchr(text, ',') ? &session->either_comma : &session->either_point, line,
                     text, length);
}

static bool is_numeric(const struct column_session *session)
{
    return session->numbers && session->numbers >= session->words.count;
}

/* The decimal mark that these columns show beyond doubt, or 0. */
static char mark_shown(const struct column_session *sessions, size_t count)
{
    bool point = false, comma = false;
    for (size_t i = 0; i < count; i++) {
        point |= is_numeric(&sessions[i]) && sessions[i].with_point;
        comma |= is_numeric(&sessions[i]) && sessions[i].with_comma;
    }
    return (char)(point == comma ? 0 : point ? '.' : ',');
}

/* Returns the decimal mark for the cells that could have either, or -1. */
static int choose_mark(const struct column_session *session, const char *name, char file_mark,
                       const struct rows *rows, struct error *error)
{
    if (rows->decimal_mark == '.' || rows->decimal_mark == ',')
        return rows->decimal_mark;
    if (mark_shown(session, 1))
        return mark_shown(session, 1);
    /* Programs write 1.234 for a fraction. Semicolons come from where it may be a thousand. */
    bool point_in_doubt = session->with_comma || (rows->separator && file_mark == ',') ||
                          (rows->separator == ';' && !file_mark);
    const struct sighting *doubt =
        session->either_comma.count ? &session->either_comma : &session->either_point;
    if (!doubt->count || (doubt == &session->either_point && !point_in_doubt))
        return '.';
    if (file_mark) {
        notes_add(rows->notes, "%s: '%s' in %s is read with a decimal %s, as in the other columns.",
                  rows->file.name, doubt->value.text, name, file_mark == '.' ? "point" : "comma");
        return file_mark;
    }
    return error_set(error, 0,
                     "%s, line %s: '%s' in %s is ambiguous: the mark may begin a fraction or part "
                     "thousands. %s",
                     rows->file.name, with_commas(doubt->line).text, doubt->value.text, name,
                     rows->separator ? "Say which is the decimal mark with a first line "
                                       "`decimal=,` or `decimal=.`"
                                     : "Write it as a JSON number");
}

static void rewrite_numbers(struct request_table *table, const struct column_session *session,
                            uint32_t first_row, char mark)
{
    struct table_column *column = &table->columns.items[session->column - 1];
    for (uint32_t row = first_row; row < column->cells.count; row++) {
        const char *text = table_column_get(column, row);
        size_t length = without_unit(session, text, strlen(text));
        struct plain_number number = {""};
        bool known = number_read(text, length, mark, &number) ||
                     number_read(text, length, mark == '.' ? ',' : '.', &number);
        if (known && strcmp(text, number.text) != 0)
            table_column_set(column, row, number.text, strlen(number.text));
        else if (!known && means_missing(text))
            table_column_set(column, row, "", 0);
    }
}

/* B and b stay two values, since case may matter. But a filter would miss one in silence. */
static void note_twins(const struct table_column *column, const char *name, const struct rows *rows)
{
    struct intern lowered = {0};
    struct text lower = {0};
    for (uint32_t i = 0; i < intern_count(&column->common); i++) {
        const char *value = intern_get(&column->common, i);
        text_truncate(&lower, 0);
        for (const char *at = value; *at; at++)
            text_add_char(&lower, (char)(*at >= 'A' && *at <= 'Z' ? *at + 0x20 : *at));
        uint32_t first = intern_add(&lowered, lower.bytes, lower.length);
        if (first == i)
            continue;
        const char *twin = intern_get(&column->common, first);
        notes_add(rows->notes, "%s: %s has both '%s' and '%s', which count as different values.",
                  rows->file.name, name, excerpt_of(twin, strlen(twin)).text,
                  excerpt_of(value, strlen(value)).text);
        break;
    }
    intern_free(&lowered);
    text_free(&lower);
}

int table_settle_values(struct request_table *table, uint32_t first_row, const struct rows *rows,
                        const struct column_session *sessions, size_t count, struct error *error)
{
    char file_mark = mark_shown(sessions, count);
    for (size_t i = 0; i < count; i++) {
        const struct column_session *session = &sessions[i];
        if (!session->column)
            continue;
        const char *name = intern_get(&table->names, session->column - 1);
        if (!is_numeric(session)) {
            note_twins(&table->columns.items[session->column - 1], name, rows);
            continue;
        }
        int mark = choose_mark(session, name, file_mark, rows, error);
        if (mark < 0)
            return -1;
        if (session->to_rewrite || mark == ',')
            rewrite_numbers(table, session, first_row, (char)mark);
        if (session->words.count)
            notes_add(rows->notes,
                      "%s, line %s: '%s' in %s is no number, so < and > never select it (%s such "
                      "cell%s).",
                      rows->file.name, with_commas(session->words.line).text,
                      session->words.value.text, name, with_commas(session->words.count).text,
                      plural(session->words.count));
    }
    return 0;
}
