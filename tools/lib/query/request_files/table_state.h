/* The inside of a request table, shared by its files. It is kept by column, at four bytes a cell
 * and one copy of each value that repeats. */
#pragma once

#include "query/request_files/rows.h"
#include "query/request_files/table.h"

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

const char *table_column_get(const struct table_column *column, uint32_t row);
/* False if the column has outgrown its 4 GiB. */
bool table_column_set(struct table_column *column, uint32_t row, const char *text, size_t length);
/* Makes rows findable, and merges those with the same id. Notes those that disagree. */
void table_index(struct request_table *table, struct notes *notes);
/* The row of an id even if it is ambiguous, or NO_ROW. */
uint32_t table_row_of(const struct request_table *table, struct request_id id);

/* Where a value was seen first, and how often its kind was. */
struct sighting {
    uint64_t count, line;
    struct excerpt value;
};
void sighting_add(struct sighting *sighting, uint64_t line, const char *text, size_t length);

/* What one file's cells of one column tell of how its numbers are written. */
struct column_session {
    uint32_t column;  /* plus one; 0 until a cell is filled */
    const char *unit; /* the end of its name: ms in latency_ms */
    uint64_t numbers, to_rewrite;
    uint64_t with_point, with_comma;            /* 1.5 and 1,5 */
    struct sighting either_point, either_comma; /* 1.234 and 1,234 */
    struct sighting words;
};

void session_cell(struct column_session *session, const char *text, size_t length, uint64_t line);
/* Rewrites the numbers from `first_row` on, or fails if the file does not tell what they mean. */
int table_settle_values(struct request_table *table, uint32_t first_row, const struct rows *rows,
                        const struct column_session *sessions, size_t count, struct error *error);
