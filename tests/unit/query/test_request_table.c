/* Request tables, as programs, people and spreadsheets save them. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "query/request_files/table.h"

static struct request_table *table;
static struct notes notes;
static struct error error;

static void release(void)
{
    request_table_free(table);
    table = NULL;
    notes_free(&notes);
}

TestSuite(request_table, .fini = release);

static int add_bytes(const char *bytes, size_t size)
{
    FILE *stream = fmemopen((void *)bytes, size, "r");
    table = table ? table : request_table_new();
    int status = request_table_read_stream(table, stream, "t.csv", &notes, &error);
    fclose(stream);
    return status;
}

static void load(const char *text)
{
    release();
    cr_assert_eq(add_bytes(text, strlen(text)), 0, "%s: %s", text, error.message);
}

static void refused(const char *text, const char *cause)
{
    release();
    cr_assert_eq(add_bytes(text, strlen(text)), -1, "%s", text);
    cr_assert(strstr(error.message, cause), "%s", error.message);
}

static const char *cell(uint64_t id, const char *name)
{
    uint32_t row = request_table_find(table, (struct request_id){0, id});
    if (row >= AMBIGUOUS_ROW)
        return row == NO_ROW ? "(no row)" : "(ambiguous)";
    for (uint32_t column = 0; column < request_table_columns(table); column++)
        if (strcmp(request_table_column_name(table, column), name) == 0)
            return request_table_cell(table, row, column);
    return "(no column)";
}

static bool noted(const char *words)
{
    vector_each (line, &notes.lines)
        if (strstr(*line, words))
            return true;
    return false;
}

Test(request_table, reads_each_form_of_one_table_alike)
{
    static const char *const FORMS[] = {
        "request_id,city,latency_ms\n1,Köln,1.5\n2,Rome,1234.5",
        "\ufeffRequest ID;City;Latency (ms)\r\n1;K\xf6ln;1,5\r\n;;\r\n2;Rome;1.234,5\r\n",
        "sep=;\nRequest ID\n\n;requestId;city;latencyMs;\n;1;Köln;1,5;\n;2;Rome;1\u00a0234,5;\n"
        ";Total;;1236;\n",
        "request_id\tcity\tlatency_ms\r 1 \t Köln \t1.5 ms\r2\tRome\t1,234.5 ms\r",
        "| id | city | latency_ms |\n|---|---|---|\n| 0x1 | Köln | 1.5 |\n| 2.0 | Rome | 1'234.5 "
        "|\n",
        "# request_id,city,latency_ms\n\"1\",\"Köln\",\"1,5\"\n# remark\n2, \"Rome\",\"1234,5\"\n",
        "{\"request_id\":1,\"city\":\"K\\u00f6ln\",\"latency_ms\":1.5}\n"
        "{\"Latency_ms\":1234.5,\"request_id\":\"2\",\"city\":\"Rome\"}\n{\"request_id\":3,\"ci",
        "[{\"id\": 1,\n \"city\": \"Köln\", \"latency_ms\": \"1,5\"},\n"
        " {\"id\": 2, \"city\": \"Rome\", \"latency_ms\": 1234.5}]",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(FORMS); i++) {
        load(FORMS[i]);
        cr_assert_eq(request_table_rows(table), 2, "form %zu", i);
        cr_assert_eq(request_table_columns(table), 2, "form %zu", i);
        cr_assert_str_eq(cell(1, "city"), "Köln", "form %zu", i);
        cr_assert_str_eq(cell(1, "latency_ms"), "1.5", "form %zu", i);
        cr_assert_str_eq(cell(2, "latency_ms"), "1234.5", "form %zu", i);
    }
}

Test(request_table, does_not_guess_what_a_mark_means)
{
    refused("id;size\n1;7\n2;1,234\n", "line 3: '1,234' in size is ambiguous");
    refused("id;size\n1;1.234\n", "decimal=,");
    load("decimal=,\nid;size\n1;1.234\n2;1,234\n");
    cr_assert_str_eq(cell(1, "size"), "1234");
    cr_assert_str_eq(cell(2, "size"), "1.234");
    load("id;size;ms\n1;1.234;0,5\n");
    cr_assert_str_eq(cell(1, "size"), "1234");
    cr_assert(noted("decimal comma"));
    load("id,size,peer,zip,tags\n1,1.234,192.168.100.200,007,\"1,2,3\"\n");
    cr_assert_str_eq(cell(1, "size"), "1.234");
    cr_assert_str_eq(cell(1, "peer"), "192.168.100.200");
    cr_assert_str_eq(cell(1, "zip"), "007");
    cr_assert_str_eq(cell(1, "tags"), "1,2,3");
}

Test(request_table, names_the_cause_of_a_refusal)
{
    refused("PK\3\4....", "Save the sheet as CSV");
    refused("\n\n", "is empty");
    refused("name,arm\n1,A\n", "no header with a request_id");
    refused("{\"name\":1,\"arm\":2}\n", "It has: name, arm");
    refused("id,arm\n", "no row");
    refused("id,ms\n1,1,5\n", "line 2: 3 cells for 2 columns");
    refused("id,arm\n1,\"A\n2,B\n", "line 2: a quote is never closed");
    refused("id,arm\n1,\"A\n2,\"B\"\n", "up to line 3");
    refused("{\"id\":1}\n{\"id\":2,\n{\"id\":3}\n", "line 2: bad JSON");
    refused("id;arm\n1,23457E+18;A\n", "line 2: the request id '1,23457E+18' has lost digits");
    refused("{\"id\":1.2345678901234568e+18}\n", "has lost digits");
}

Test(request_table, keeps_long_json_numbers_and_flattens_objects)
{
    load("{\"request\":{\"id\":18446744073709551615,\"Tags\":[1, \"a\"]},\"ok\":true,\"no\":null}");
    cr_assert_str_eq(cell(UINT64_MAX, "request.tags"), "[1,\"a\"]");
    cr_assert_str_eq(cell(UINT64_MAX, "ok"), "true");
    cr_assert_str_eq(cell(UINT64_MAX, "no"), "");
}

Test(request_table, merges_rows_that_agree_and_marks_the_others)
{
    load("id,arm\n1,A\n1,A\n2,A\n2,B\n3,b\n");
    const char *more = "id,slice\n3,web\n2,web\n4,app\n";
    cr_assert_eq(add_bytes(more, strlen(more)), 0);
    cr_assert_eq(request_table_rows(table), 4);
    cr_assert_str_eq(cell(1, "slice"), "");
    cr_assert_str_eq(cell(2, "arm"), "(ambiguous)");
    cr_assert_str_eq(cell(3, "arm"), "b");
    cr_assert_str_eq(cell(3, "slice"), "web");
    cr_assert_str_eq(cell(4, "arm"), "");
    cr_assert(noted("the first is 2, in arm") && noted("both 'B' and 'b'"));
}

Test(request_table, reads_each_spelling_of_an_id)
{
    static const char *const SAME[] = {"4bf92f3577b34da6a3ce929d0e0e4736",
                                       "{4BF92F35-77B3-4DA6-A3CE-929D0E0E4736}",
                                       "0x4bf92f3577b34da6a3ce929d0e0e4736",
                                       "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
                                       "100985939111033328018442752961257817910"};
    struct request_id id;
    for (size_t i = 0; i < ARRAY_LENGTH(SAME); i++) {
        cr_assert_eq(request_id_parse(SAME[i], strlen(SAME[i]), &id, &error), 0);
        cr_assert(id.high == 0x4bf92f3577b34da6 && id.low == 0xa3ce929d0e0e4736, "%s", SAME[i]);
    }
    load("id,arm\n-1,A\n\"1,234\",B\n'17,C\nreq-1,D\nreq-2,E\n");
    cr_assert_eq(request_table_rows(table), 5);
    cr_assert_str_eq(cell(UINT64_MAX, "arm"), "A");
    cr_assert_str_eq(cell(1234, "arm"), "B");
    cr_assert_str_eq(cell(17, "arm"), "C");
}

static int settle(uint64_t first, uint64_t second)
{
    struct request_id known[] = {{0, first}, {0, second}};
    return request_table_settle_ids(table, known, 2, &notes, &error);
}

Test(request_table, settles_the_base_of_ids)
{
    load("id,arm\n10,A\n1e5,B\n");
    cr_assert_str_eq(cell(0x10, "arm"), "A");
    cr_assert_str_eq(cell(0x1e5, "arm"), "B");
    load("id,arm\n10,A\n20,B\n");
    cr_assert_eq(settle(0x10, 99), 0);
    cr_assert_str_eq(cell(10, "arm"), "A", "one match is chance");
    cr_assert_eq(settle(0x10, 0x20), 0);
    cr_assert_str_eq(cell(0x20, "arm"), "B");
}

Test(request_table, refuses_ids_that_were_rounded)
{
    load("id,arm\n1234567890123450000,A\n2234567890123460000,B\n");
    cr_assert_eq(settle(1234567890123450000, 2234567890123460000), 0);
    cr_assert_eq(settle(1234567890123456789, 2234567890123456789), -1);
    cr_assert(strstr(error.message, "15 digits"));
    load("{\"id\":1234567890123456800}\n{\"id\":2234567890123456800}\n");
    cr_assert_eq(settle(1234567890123456789, 2234567890123456789), -1);
    cr_assert(strstr(error.message, "floating point"));
}

/* Seeded tables, long enough for rows and characters to straddle the reader's chunks. */

static unsigned seed;

static size_t draw(size_t below)
{
    return (size_t)rand_r(&seed) % below;
}

static const char *const WORDS[] = {"plain", "a,b;c\td|e", "say \"hi\"", "two\nlines", "é€😀", ""};

static uint64_t id_of_row(uint64_t row)
{
    return (row + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static void add_quoted(struct text *text, const char *value)
{
    text_add_char(text, '"');
    for (; *value; value++)
        text_add_bytes(text, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
    text_add_char(text, '"');
}

static void write_random_table(struct text *text, uint64_t rows)
{
    char separator = ",;\t|{"[draw(5)], mark = separator == ',' ? '.' : ".,"[draw(2)];
    const char *line_end = (const char *[]){"\n", "\r\n", "\r"}[draw(3)];
    bool hex = draw(2);
    if (separator != '{')
        text_printf(text, "%sWord%cRequest ID%cms%s", draw(2) ? "Title\n\n" : "", separator,
                    separator, line_end);
    for (uint64_t row = 0; row < rows; row++) {
        const char *word = WORDS[row % ARRAY_LENGTH(WORDS)];
        if (separator == '{') {
            text_add(text, "{\"word\":");
            text_add_json(text, word, strlen(word));
            text_printf(text, ",\"id\":%" PRIu64 ",\"ms\":%" PRIu64 ".5}", id_of_row(row), row);
        } else {
            add_quoted(text, word);
            text_printf(text, hex ? "%c%" PRIx64 : "%c %" PRIu64, separator, id_of_row(row));
            text_printf(text, "%c%" PRIu64 "%c5", separator, row, mark);
        }
        for (int ends = 1 + !draw(20); ends--;)
            text_add(text, line_end);
    }
}

static void to_utf16(struct text *text, bool big_endian)
{
    struct text wide = {0};
    for (const uint8_t *at = (const uint8_t *)text->bytes; *at;) {
        int following = (*at >= 0xc0) + (*at >= 0xe0) + (*at >= 0xf0);
        uint32_t code = *at++ & (following ? 0x3f >> following : 0x7f);
        while (following--)
            code = code << 6 | (*at++ & 0x3f);
        uint32_t units[] = {code > 0xffff ? 0xd7c0 + (code >> 10) : code, 0xdc00 | (code & 0x3ff)};
        for (int byte = 0; byte < (code > 0xffff ? 4 : 2); byte++)
            text_add_char(&wide, (char)(units[byte / 2] >> (byte % 2 != big_endian ? 8 : 0)));
    }
    text_free(text);
    *text = wide;
}

Test(request_table, gives_back_every_cell_of_seeded_tables)
{
    for (unsigned trial = 1; trial <= 40; trial++) {
        seed = trial;
        uint64_t rows = 20 + draw(6000), wrong = 0;
        struct text text = {0};
        write_random_table(&text, rows);
        if (draw(2))
            to_utf16(&text, draw(2));
        release();
        cr_assert_eq(add_bytes(text.bytes, text.length), 0, "seed %u: %s", trial, error.message);
        for (uint64_t row = 0; row < rows; row++) {
            wrong += strcmp(cell(id_of_row(row), "word"), WORDS[row % ARRAY_LENGTH(WORDS)]) != 0;
            wrong += strtod(cell(id_of_row(row), "ms"), NULL) != (double)row + 0.5;
        }
        cr_assert(!wrong && request_table_rows(table) == rows, "seed %u", trial);
        text_free(&text);
    }
}

Test(request_table, reads_or_names_a_damaged_file)
{
    static const char DAMAGE[] = "\"\\{}[],;.\n\r-e0 #\xff\xc3";
    for (unsigned trial = 1; trial <= 3000; trial++) {
        seed = trial;
        struct text text = {0};
        write_random_table(&text, 6);
        for (int i = 0; i < 3; i++)
            text.bytes[draw(text.length)] = DAMAGE[draw(sizeof DAMAGE)];
        release();
        if (add_bytes(text.bytes, 1 + draw(text.length)) < 0)
            cr_assert(strstr(error.message, "t.csv"), "seed %u: %s", trial, error.message);
        else
            cr_assert_geq(request_table_rows(table), 1, "seed %u", trial);
        text_free(&text);
    }
}
