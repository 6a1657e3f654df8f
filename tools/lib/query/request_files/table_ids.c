/* Holding a table's ids against those that the program used, to see why they do not match. */
#include <inttypes.h>
#include <string.h>

#include "base/idmap.h"
#include "query/request_files/table_state.h"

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
