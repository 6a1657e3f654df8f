#include "store/db.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/embed.h"
#include "base/io/file.h"
#include "base/io/trust.h"
#include "base/text.h"

EMBED(db_common_statements, "tools/lib/store/assets/db.sql");

void db_fail(struct db *db, const char *format, ...)
{
    if (db->failure)
        return;
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    db->failure = SQLITE_ERROR;
    error_set(&db->error, 0, "%s: %s", db->subject, cause);
}

/* SQLite calls every failure of a system call "disk I/O error", so errno says more. */
static void note_result(struct db *db, int result)
{
    int last_errno = errno;
    if (db->failure || result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return;
    int kind = result & 0xff, code = kind == SQLITE_FULL ? ENOSPC : 0;
    if (kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN)
        code = sqlite3_system_errno(db->handle) ?: last_errno;
    struct text cause = {0}; /* SQLite's message may quote the file */
    if (kind == SQLITE_TOOBIG)
        text_printf(&cause, "a text exceeds the limit of %s",
                    bytes_text(sqlite3_limit(db->handle, SQLITE_LIMIT_LENGTH, -1)).text);
    else
        text_add_printable_string(&cause, code ? strerror(code) : sqlite3_errmsg(db->handle));
    db_fail(db, "%s", text_string(&cause));
    text_free(&cause);
    db->failure = result;
    db->error.code = code;
}

/* SQLite plays a journal or a log that lies beside a file into it, whoever put it there. */
static void check_neighbours(struct db *db, const char *path)
{
    static const char *const endings[] = {"-journal", "-wal", "-shm"};
    char *real = realpath(path, NULL);
    char *parent = real ? xasprintf("%.*s", (int)(path_basename(real) - real), real) : NULL;
    struct stat directory, file, found;
    bool exists = real && stat(parent, &directory) == 0 && stat(real, &file) == 0;
    for (size_t i = 0; exists && !db->failure && i < ARRAY_LENGTH(endings); i++) {
        char *name = xasprintf("%s%s", real, endings[i]);
        if (lstat(name, &found) == 0 && found.st_uid != file.st_uid &&
            trust_is_planted(&directory, &found))
            db_fail(db, "%s is another user's file", name);
        free(name);
    }
    free(parent);
    free(real);
}

/* A file from elsewhere could hold a view, a trigger or a virtual table in place of a table, and
 * that could run for ever. */
static void distrust(struct db *db)
{
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_drop_modules(db->handle, NULL);
    db_script(db, "PRAGMA cell_size_check = ON");
}

/* Only a URI can say "immutable". As plain names, ":memory:" and "file:a?b" would be no files. */
static void add_uri(struct text *uri, const char *path, bool immutable)
{
    text_add(uri, *path == '/' ? "file://" : "file:./");
    for (; *path; path++)
        text_printf(uri, isalnum((unsigned char)*path) || *path == '/' ? "%c" : "%%%02x",
                    (unsigned char)*path);
    text_add(uri, immutable ? "?immutable=1" : "");
}

void db_open(struct db *db, const char *path, enum db_mode mode, const char *subject,
             const char *statements)
{
    *db = (struct db){.subject = subject, .statements = statements, .mode = mode};
    struct stat file;
    if (mode == DB_UNLOCKED && stat(path, &file) == 0)
        db->modified = file.st_mtim;
    struct text uri = {0};
    add_uri(&uri, path, mode == DB_UNLOCKED);
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX |
                (mode == DB_WRITE ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    note_result(db, sqlite3_open_v2(text_string(&uri), &db->handle, flags, NULL));
    text_free(&uri);
    check_neighbours(db, path);
    if (db->failure)
        return;
    sqlite3_extended_result_codes(db->handle, 1);
    distrust(db);
}

void db_refuse_computed_columns(struct db *db)
{
    if (db_run(db, "computed_columns"))
        db_fail(db, "it has a generated column, which cst does not read");
}

void db_refuse_if_modified(struct db *db)
{
    struct stat file;
    if (db->mode != DB_UNLOCKED || db->failure ||
        stat(sqlite3_db_filename(db->handle, "main"), &file) < 0)
        return;
    if (file.st_mtim.tv_sec != db->modified.tv_sec || file.st_mtim.tv_nsec != db->modified.tv_nsec)
        db_fail(db, "it was written to while it was read. Try again");
}

void db_close(struct db *db)
{
    vector_each (statement, &db->prepared)
        sqlite3_finalize(statement->prepared);
    vector_free(&db->prepared);
    sqlite3_close(db->handle);
    db->handle = NULL;
}

int db_check(const struct db *db, struct error *error)
{
    if (db->failure)
        *error = db->error;
    return db->failure ? -1 : 0;
}

void db_recover(struct db *db)
{
    vector_each (statement, &db->prepared)
        sqlite3_reset(statement->prepared);
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    db->failure = 0;
}

void db_script(struct db *db, const char *sql)
{
    if (!db->failure)
        note_result(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

static const char *find_statement(const char *statements, const char *name)
{
    char heading[80];
    int length = snprintf(heading, sizeof heading, "-- name: %s", name);
    for (const char *at = statements; (at = strstr(at, heading)); at += length)
        if (at[length] == '\n' || at[length] == '\r')
            return at;
    return NULL;
}

static sqlite3_stmt *prepare(struct db *db, const char *name)
{
    /* Comparing addresses is quick. At worst one statement is prepared twice. */
    vector_each (statement, &db->prepared)
        if (statement->name == name)
            return statement->prepared;
    const char *sql =
        find_statement(db->statements, name) ?: find_statement(db_common_statements, name);
    sqlite3_stmt *prepared = NULL;
    if (sql)
        note_result(db, sqlite3_prepare_v2(db->handle, sql, -1, &prepared, NULL));
    else
        db_fail(db, "cst has no statement named %s", name);
    if (prepared)
        vector_push(&db->prepared, (struct db_statement){name, prepared});
    return prepared;
}

static int bind_value(sqlite3_stmt *statement, int place, const struct db_value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, place, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, place, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, place, value->bytes, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, place, value->bytes ?: "", (uint64_t)value->integer,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

sqlite3_stmt *db_bind(struct db *db, const char *name, const struct db_value *values)
{
    sqlite3_stmt *statement = db->failure ? NULL : prepare(db, name);
    if (!statement)
        return NULL;
    sqlite3_reset(statement);
    for (int i = 0; values[i].type; i++)
        note_result(db, bind_value(statement, i + 1, &values[i]));
    return statement;
}

bool db_next(struct db *db, sqlite3_stmt *rows)
{
    int result = db->failure ? SQLITE_DONE : sqlite3_step(rows);
    if (result == SQLITE_ROW)
        return true;
    note_result(db, result);
    sqlite3_reset(rows);
    return false;
}

int64_t db_finish(struct db *db, sqlite3_stmt *rows)
{
    int64_t last = 0;
    while (db_next(db, rows))
        last = sqlite3_column_int64(rows, 0);
    return last;
}
