/* A stack table in a recording: its names, labels, modules, frames and stacks. */
#pragma once

#include "profile/labels.h"
#include "store/db.h"

/* Far above real use, so that a damaged file cannot exhaust the stack or the memory. What would not
 * be read is not written. */
enum {
    CATALOG_DEPTH_MAX = 65536, /* as deep as a profile that was read from a file can be */
    CATALOG_INLINED_MAX = 1024,
    CATALOG_LABELS_MAX = 256,
    CATALOG_TEXT_BYTES_MAX = 16 << 20,
};

/* How much of a table the file has. Its ids are the table's own. All zeroes is nothing. */
struct catalog_stored {
    uint32_t names, label_sets, frames, stacks;
    VECTOR(struct line_range) lines;
};

/* Stores what the table has gained or renamed since the last call. */
void catalog_store(struct db *db, const struct stack_table *table, struct catalog_stored *stored);

struct id_list {
    VECTOR(uint32_t) ids;
};

/* The table's id for each id of the file. */
struct catalog_ids {
    struct id_list stacks, label_sets;
};

/* Adds the file's catalog to a table that may hold others. */
void catalog_load(struct db *db, struct stack_table *table, struct catalog_ids *ids);
/* The whole number in a column, or 0 for NULL. Anything else fails `db`. */
int64_t catalog_integer(struct db *db, sqlite3_stmt *row, int column);
/* Translates the id in a column. One that is not in the list fails `db`, and gives 0. */
uint32_t catalog_id(struct db *db, const struct id_list *list, sqlite3_stmt *row, int column);
/* Fails `db` unless the row's first column is `expected`, as ids that count up must be. */
bool catalog_in_sequence(struct db *db, sqlite3_stmt *row, size_t expected);

/* "file", "kernel" or "jit". */
const char *module_kind_name(enum module_kind kind);
