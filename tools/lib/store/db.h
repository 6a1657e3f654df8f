/* An SQLite connection whose statements have names, and whose first error sticks.
 *
 * The statements stand in an .sql file, each after a line `-- name: NAME`. After a failure every
 * call does nothing, so a caller makes a series of them and asks db_check once. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/memory.h"

enum db_mode {
    DB_READ,
    DB_WRITE,    /* where that is allowed, and otherwise as DB_READ. It creates no file */
    DB_UNLOCKED, /* reads without locks or a log, and so makes no file beside it */
};

struct db_statement {
    const char *name;
    sqlite3_stmt *prepared;
};

struct db {
    sqlite3 *handle;
    const char *subject;    /* what an error's message begins with: "cannot read run.cst" */
    const char *statements; /* the text of the .sql file */
    VECTOR(struct db_statement) prepared;
    enum db_mode mode;
    struct timespec modified; /* with DB_UNLOCKED, the file's time when it was opened */
    int failure;              /* SQLite's extended code, or 0 */
    struct error error;
};

struct db_value {
    int type;
    int64_t integer; /* of a blob: its size */
    double real;
    const void *bytes;
};

#define DB_INT(number) ((struct db_value){SQLITE_INTEGER, .integer = (int64_t)(number)})
#define DB_REAL(number) ((struct db_value){SQLITE_FLOAT, .real = (number)})
#define DB_TEXT(string) ((struct db_value){SQLITE_TEXT, .bytes = (string)}) /* NULL stays NULL */
#define DB_BLOB(start, size) ((struct db_value){SQLITE_BLOB, (int64_t)(size), .bytes = (start)})
#define DB_NULL ((struct db_value){.type = SQLITE_NULL})
#define DB_INT_IF(known, number) ((known) ? DB_INT(number) : DB_NULL)
#define DB_VALUES(...) ((const struct db_value[]){__VA_ARGS__ __VA_OPT__(, ){0}})

/* `subject` and `statements` must outlive it. Close it even if this failed. */
void db_open(struct db *db, const char *path, enum db_mode mode, const char *subject,
             const char *statements);
/* Call before reading a table. A formula could make megabytes of each row of a small file. */
void db_refuse_computed_columns(struct db *db);
/* Call after reading: with DB_UNLOCKED, nothing kept a writer out. */
void db_refuse_if_modified(struct db *db);
/* Undoes a transaction that is still open. */
void db_close(struct db *db);
/* Returns -1, and fills in `error`, if anything has failed. */
int db_check(const struct db *db, struct error *error);
/* Records a failure of the caller's own, such as a row that makes no sense. */
PRINTF_LIKE(2) void db_fail(struct db *db, const char *format, ...);
/* Undoes the open transaction and forgets the failure, for a caller that can carry on. */
void db_recover(struct db *db);

/* Runs statements that take no values. */
void db_script(struct db *db, const char *sql);
/* The named statement, ready for db_next. `name` is a string constant, and the values' strings
 * must last until the last row. */
sqlite3_stmt *db_bind(struct db *db, const char *name, const struct db_value *values);
/* Moves to the next row; false at the end or after a failure. */
bool db_next(struct db *db, sqlite3_stmt *rows);
/* Runs it to its end. Gives the first column of the last row, or 0. */
int64_t db_finish(struct db *db, sqlite3_stmt *rows);

#define db_run(db, name, ...) db_finish(db, db_bind(db, name, DB_VALUES(__VA_ARGS__)))
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared */
#define db_each(row, db, name, ...) \
    for (sqlite3_stmt *row = db_bind(db, name, DB_VALUES(__VA_ARGS__)); db_next(db, row);)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline uint64_t db_number(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static inline bool db_is_null(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL;
}

/* "" for NULL. Valid until the next row. */
static inline const char *db_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column) ?: "";
}
