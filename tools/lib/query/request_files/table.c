/* A table of requests, read from the user's files. It is kept by column, at four bytes a cell and
 * one copy of each value that repeats. */
#include "query/request_files/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/idmap.h"
#include "base/io/file.h"
#include "query/request_files/number_forms.h"
#include "query/request_files/rows.h"

enum {
    COMMON_VALUES_MAX = 4096
};

/* A cell is 0 if empty, n for common value n - 1, and beyond those a place in `rare`. */
struct table_column {
    VECTOR(uint32_t) cells; /* may end before the last row */
    struct intern common;   /* the first values to appear */
    struct text rare;
};

struct row_state {
    uint8_t form; /* an enum id_form */
    bool ambiguous;
};

struct request_table {
    VECTOR(struct request_id) ids;
    VECTOR(struct row_state) states;
    struct intern names;
    VECTOR(struct table_column) columns;
    uint32_t *slots; /* a hash table of rows plus one */
    size_t slot_count;
};

/* Where a value was seen first, and how often its kind was. */
struct occurrences {
    uint64_t count, line;
    struct excerpt value;
};

/* What one file's cells of one column tell of how its numbers are written. */
struct column_stats {
    uint32_t column;  /* plus one; 0 until a cell is filled */
    const char *unit; /* the end of its name: ms in latency_ms */
    uint64_t numbers, to_rewrite;
    uint64_t with_point, with_comma;               /* 1.5 and 1,5 */
    struct occurrences either_point, either_comma; /* 1.234 and 1,234 */
    struct occurrences words;
};

/* Keeping a table's rows, and finding them by id. */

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

static const char *table_column_get(const struct table_column *column, uint32_t row)
{
    uint32_t code = code_at(column, row);
    if (code > COMMON_VALUES_MAX)
        return column->rare.bytes + (code - COMMON_VALUES_MAX - 1);
    return code ? intern_get(&column->common, code - 1) : "";
}

/* False if the column has outgrown its 4 GiB. */
static bool table_column_set(struct table_column *column, uint32_t row, const char *text,
                             size_t length)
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

/* Makes rows findable, and merges those with the same id. Notes those that disagree. */
static void table_index(struct request_table *table, struct notes *notes)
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

/* The row of an id even if it is ambiguous, or NO_ROW. */
static uint32_t table_row_of(const struct request_table *table, struct request_id id)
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

/* Holding a table's ids against those that the program used, to see why they do not match. */

#define SPREADSHEET_LIMIT UINT64_C(1000000000000000) /* they keep 15 digits */

struct matches {
    size_t known;      /* of the program's ids, those that are in the table */
    size_t digit_rows; /* of the rows whose ids are all digits, those that the program used */
};

static bool is_digits(const struct request_table *table, size_t row)
{
    uint8_t form = table->states.items[row].form;
    return form == ID_DIGITS || form == ID_DIGITS_AS_HEX;
}

/* With `changed`, counts as if ids of digits were read in the other base. */
static struct matches count_matches(const struct request_table *table,
                                    const struct request_id *known, size_t count, bool changed)
{
    struct matches matches = {0};
    bool *seen = xcalloc(table->ids.count, sizeof *seen);
    for (size_t i = 0; i < count; i++)
        for (int hex = 0; hex <= changed; hex++) {
            struct request_id id = known[i], back;
            enum id_form form = hex ? ID_DIGITS_AS_HEX : ID_DIGITS;
            if (changed) {
                form = request_id_change_base(&id, form);
                back = id;
                request_id_change_base(&back, form);
                if (memcmp(&back, &known[i], sizeof back) != 0) /* it has letters */
                    continue;
            }
            uint32_t row = table_row_of(table, id);
            if (row == NO_ROW || (changed && table->states.items[row].form != form))
                continue;
            matches.known++;
            matches.digit_rows += !seen[row] && is_digits(table, row);
            seen[row] = true;
        }
    free(seen);
    return matches;
}

/* Some ids of another run's table would match in the other base by chance, so nearly all must. */
static bool settle_base(struct request_table *table, const struct request_id *known, size_t count,
                        size_t matched, struct notes *notes)
{
    size_t digit_rows = 0;
    for (size_t row = 0; row < table->ids.count; row++)
        digit_rows += is_digits(table, row);
    size_t nearly_all = digit_rows - digit_rows / 10;
    if (matched >= nearly_all || count < nearly_all ||
        count_matches(table, known, count, true).digit_rows < nearly_all)
        return false;
    bool to_hex = false;
    for (size_t row = 0; row < table->ids.count; row++) {
        struct row_state *state = &table->states.items[row];
        state->form = request_id_change_base(&table->ids.items[row], state->form);
        to_hex |= state->form == ID_DIGITS_AS_HEX;
    }
    table_index(table, notes);
    notes_add(notes, "The table's ids are read as %s, since only then are they the program's.",
              to_hex ? "hexadecimal" : "decimal");
    return true;
}

static bool is_long(struct request_id id)
{
    return !id.high && id.low >= SPREADSHEET_LIMIT;
}

/* The value of the last digit that a spreadsheet keeps. */
static uint64_t last_kept_place(uint64_t value)
{
    uint64_t place = 1;
    for (; value >= SPREADSHEET_LIMIT; value /= 10)
        place *= 10;
    return place;
}

static int refuse_rounded(uint64_t used, uint64_t listed, const char *cause, struct error *error)
{
    return error_set(error, 0,
                     "the table's request ids have lost digits: it has %" PRIu64 " where the "
                     "program used %" PRIu64
                     ". %s. Export the ids again from their source, as text",
                     listed, used, cause);
}

static int check_spreadsheet(const struct request_table *table, const struct request_id *known,
                             size_t count, struct error *error)
{
    vector_each (id, &table->ids)
        if (is_long(*id) && id->low % last_kept_place(id->low))
            return 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_long(known[i]) || table_row_of(table, known[i]) != NO_ROW)
            continue;
        uint64_t place = last_kept_place(known[i].low), cut = known[i].low / place * place;
        for (int up = 0; up < 2; up++, cut += place) /* some cut, and some round */
            if (table_row_of(table, (struct request_id){0, cut}) != NO_ROW)
                return refuse_rounded(known[i].low, cut,
                                      "A spreadsheet has rounded them to 15 digits", error);
    }
    return 0;
}

static uint64_t as_double(uint64_t value)
{
    double rounded = (double)value;
    memcpy(&value, &rounded, sizeof value);
    return value;
}

/* A double is printed in full, or with 17 digits and then zeros. */
static bool may_be_double(uint64_t value)
{
    uint64_t place = last_kept_place(value) / 100;
    return (unsigned __int128)(double)value == value || (place && value % place == 0) ||
           (place <= 1 && value >> 53);
}

static int check_doubles(const struct request_table *table, const struct request_id *known,
                         size_t count, struct error *error)
{
    vector_each (id, &table->ids)
        if (is_long(*id) && !may_be_double(id->low))
            return 0;
    struct idmap listed = {0};
    vector_each (id, &table->ids)
        if (is_long(*id))
            idmap_put(&listed, as_double(id->low), id);
    size_t near = 0;
    uint64_t used = 0, instead = 0;
    for (size_t i = 0; i < count && listed.count; i++) {
        const struct request_id *id = idmap_get(&listed, as_double(known[i].low));
        if (id && is_long(known[i]) && table_row_of(table, known[i]) == NO_ROW && !near++) {
            used = known[i].low;
            instead = id->low;
        }
    }
    /* A few near misses are chance: ids that count up are each other's neighbours. */
    size_t fewer = count < listed.count ? count : listed.count;
    idmap_free(&listed, NULL);
    if (near * 3 <= fewer)
        return 0;
    return refuse_rounded(used, instead,
                          "They were rounded to floating point, as JavaScript, jq and pandas do "
                          "above 2^53",
                          error);
}

int request_table_settle_ids(struct request_table *table, const struct request_id *known,
                             size_t known_count, struct notes *notes, struct error *error)
{
    struct matches matches = count_matches(table, known, known_count, false);
    if (matches.known == known_count ||
        settle_base(table, known, known_count, matches.digit_rows, notes))
        return 0;
    if (check_spreadsheet(table, known, known_count, error) < 0)
        return -1;
    return check_doubles(table, known, known_count, error);
}

/* What a column's values mean. Whether 1,234 is above or below 2 depends on the other cells, so
 * numbers are rewritten once the whole file has been seen. */

static void occurrences_add(struct occurrences *occurrences, uint64_t line, const char *text,
                            size_t length)
{
    if (!occurrences->count++)
        *occurrences = (struct occurrences){1, line, excerpt_of(text, length)};
}

static bool means_missing(const char *text)
{
    static const char *const WORDS[] = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n"};
    for (size_t i = 0; i < ARRAY_LENGTH(WORDS); i++)
        if (strcasecmp(text, WORDS[i]) == 0)
            return true;
    return false;
}

/* "12 ms" is 12 in a column whose name ends in _ms. */
static size_t without_unit(const struct column_stats *stats, const char *text, size_t length)
{
    size_t unit = strlen(stats->unit);
    if (!unit || unit >= length || strcasecmp(text + length - unit, stats->unit) != 0)
        return length;
    const char *end = text + length - unit;
    trim_spaces(&text, &end);
    return (size_t)(end - text);
}

/* Most cells are plain words or plain numbers, and are told at a glance. */
static bool tally_plain(struct column_stats *stats, const char *text, size_t length, uint64_t line)
{
    size_t whole = 0, end;
    while (text[whole] >= '0' && text[whole] <= '9')
        whole++;
    for (end = whole + (text[whole] == '.'); text[end] >= '0' && text[end] <= '9';)
        end++;
    if (!whole || end < length || end == whole + 1)
        return false;
    stats->numbers++;
    if (end == whole + 4 && whole <= 3 && *text != '0')
        occurrences_add(&stats->either_point, line, text, length);
    else
        stats->with_point += end > whole;
    return true;
}

static void tally_cell(struct column_stats *stats, const char *text, size_t length, uint64_t line)
{
    if (tally_plain(stats, text, length, line))
        return;
    struct plain_number by_point, by_comma;
    bool is_word = (*text | 0x20) >= 'a' && (*text | 0x20) <= 'z';
    size_t bare = is_word ? 0 : without_unit(stats, text, length);
    bool point = bare && number_read(text, bare, '.', &by_point);
    bool comma = bare && number_read(text, bare, ',', &by_comma);
    if (!point && !comma) {
        if ((!is_word || (*text | 0x20) == 'n') && means_missing(text))
            stats->to_rewrite++;
        else
            occurrences_add(&stats->words, line, text, length);
        return;
    }
    stats->numbers++;
    stats->to_rewrite++;
    stats->with_point += !comma;
    stats->with_comma += !point;
    if (point && comma && strcmp(by_point.text, by_comma.text) != 0)
        occurrences_add(strchr(text, ',') ? &stats->either_comma : &stats->either_point, line, text,
                        length);
}

static bool is_numeric(const struct column_stats *stats)
{
    return stats->numbers && stats->numbers >= stats->words.count;
}

/* The decimal mark that these columns show beyond doubt, or 0. */
static char mark_shown(const struct column_stats *all_stats, size_t count)
{
    bool point = false, comma = false;
    for (size_t i = 0; i < count; i++) {
        point |= is_numeric(&all_stats[i]) && all_stats[i].with_point;
        comma |= is_numeric(&all_stats[i]) && all_stats[i].with_comma;
    }
    return (char)(point == comma ? 0 : point ? '.' : ',');
}

/* Returns the decimal mark for the cells that could have either, or -1. */
static int choose_mark(const struct column_stats *stats, const char *name, char file_mark,
                       const struct rows *rows, struct error *error)
{
    if (rows->decimal_mark == '.' || rows->decimal_mark == ',')
        return rows->decimal_mark;
    if (mark_shown(stats, 1))
        return mark_shown(stats, 1);
    /* Programs write 1.234 for a fraction. Semicolons come from where it may be a thousand. */
    bool point_in_doubt = stats->with_comma || (rows->separator && file_mark == ',') ||
                          (rows->separator == ';' && !file_mark);
    const struct occurrences *doubt =
        stats->either_comma.count ? &stats->either_comma : &stats->either_point;
    if (!doubt->count || (doubt == &stats->either_point && !point_in_doubt))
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

static void rewrite_numbers(struct request_table *table, const struct column_stats *stats,
                            uint32_t first_row, char mark)
{
    struct table_column *column = &table->columns.items[stats->column - 1];
    for (uint32_t row = first_row; row < column->cells.count; row++) {
        const char *text = table_column_get(column, row);
        size_t length = without_unit(stats, text, strlen(text));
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

/* Rewrites the numbers from `first_row` on, or fails if the file does not tell what they mean. */
static int table_settle_values(struct request_table *table, uint32_t first_row,
                               const struct rows *rows, const struct column_stats *all_stats,
                               size_t count, struct error *error)
{
    char file_mark = mark_shown(all_stats, count);
    for (size_t i = 0; i < count; i++) {
        const struct column_stats *stats = &all_stats[i];
        if (!stats->column)
            continue;
        const char *name = intern_get(&table->names, stats->column - 1);
        if (!is_numeric(stats)) {
            note_twins(&table->columns.items[stats->column - 1], name, rows);
            continue;
        }
        int mark = choose_mark(stats, name, file_mark, rows, error);
        if (mark < 0)
            return -1;
        if (stats->to_rewrite || mark == ',')
            rewrite_numbers(table, stats, first_row, (char)mark);
        if (stats->words.count)
            notes_add(rows->notes,
                      "%s, line %s: '%s' in %s is no number, so < and > never select it (%s such "
                      "cell%s).",
                      rows->file.name, with_commas(stats->words.line).text, stats->words.value.text,
                      name, with_commas(stats->words.count).text, plural(stats->words.count));
    }
    return 0;
}

/* From a file's rows to a table's: which column is the id, and which rows are no requests. */

#define NO_NAME UINT32_MAX

struct reading {
    struct request_table *table;
    struct rows rows;
    uint32_t id_name, first_row;
    uint64_t forms[ID_FORMS];
    VECTOR(struct column_stats) all_stats; /* by the file's names */
    struct occurrences without_id, too_short;
};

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

static struct column_stats *stats_of(struct reading *reading, uint32_t name_id)
{
    static const char *const DERIVED[] = {"latency_ms", "latency_class", NULL};
    struct column_stats *stats = vector_at(&reading->all_stats, name_id);
    if (stats->column)
        return stats;
    const char *name = intern_get(&reading->rows.names, name_id);
    int derived = column_name_among(name, DERIVED); /* latencyMs */
    name = derived < 0 ? name : DERIVED[derived];
    uint32_t column = intern_add_string(&reading->table->names, name);
    (void)vector_at(&reading->table->columns, column);
    stats->column = column + 1;
    stats->unit = strrchr(name, '_') ? strrchr(name, '_') + 1 : "";
    return stats;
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
        struct column_stats *stats = stats_of(reading, cell->name);
        if (!cell->length)
            continue;
        tally_cell(stats, text, cell->length, rows->line);
        struct table_column *column = &reading->table->columns.items[stats->column - 1];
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
        occurrences_add(&reading->without_id, rows->line, "", 0);
        return 0;
    }
    if (rows->cells.count < rows->width)
        occurrences_add(&reading->too_short, rows->line, "", 0);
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

static void note_rows(const struct rows *rows, const struct occurrences *seen, const char *what)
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
    if (table_settle_values(table, reading->first_row, rows, reading->all_stats.items,
                            reading->all_stats.count, error) < 0)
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
    vector_free(&reading.all_stats);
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
