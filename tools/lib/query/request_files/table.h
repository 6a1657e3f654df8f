/* What a user knows about each request: a table with an id and any other columns, each a label.
 *
 * It is read from CSV or JSON Lines, as programs, people and spreadsheets save them. */
#pragma once

#include <stdio.h>

#include "base/notes.h"
#include "query/request_files/id.h"

enum {
    NO_ROW = UINT32_MAX,           /* the id is not in the table */
    AMBIGUOUS_ROW = UINT32_MAX - 1 /* it is there more than once, with different labels */
};

struct request_table;

struct request_table *request_table_new(void);
void request_table_free(struct request_table *table);
/* Adds a file's rows. Columns of the same name are the same column. */
int request_table_read(struct request_table *table, const char *path, struct notes *notes,
                       struct error *error);
/* Likewise; `name` is for messages. rows.h and text_file.h have the limits. */
int request_table_read_stream(struct request_table *table, FILE *stream, const char *name,
                              struct notes *notes, struct error *error);

/* Rows with the same id are one row. */
uint32_t request_table_rows(const struct request_table *table);
uint32_t request_table_find(const struct request_table *table, struct request_id id);

/* The id's column is not among these. Names are in lower case, with _ for spaces. */
uint32_t request_table_columns(const struct request_table *table);
const char *request_table_column_name(const struct request_table *table, uint32_t column);
/* "" for an empty cell. Numbers are in the form that selector_number reads, however they were
 * saved. The result lives until the next call for that column. */
const char *request_table_cell(struct request_table *table, uint32_t row, uint32_t column);

/* After the last file, if the caller has the ids that the program used: settles whether ids such as
 * 10 are decimal or hexadecimal, and fails with the cause if a spreadsheet has rounded them. */
int request_table_settle_ids(struct request_table *table, const struct request_id *known,
                             size_t known_count, struct notes *notes, struct error *error);
