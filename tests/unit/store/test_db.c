/* How a connection to SQLite is opened. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/db.h"

#define PATH "file:a b%41?mode=memory#\xff"

static char directory[] = "/tmp/cst-db-XXXXXX";
static struct db db;

static void begin(void)
{
    cr_assert(mkdtemp(directory) && chdir(directory) == 0 && mknod(PATH, S_IFREG | 0600, 0) == 0);
    db_open(&db, PATH, DB_WRITE, "cannot write", "");
    db_script(&db, "CREATE TABLE t (n)");
    cr_assert_not(db.failure, "%s", db.error.message);
}

static void end(void)
{
    db_close(&db);
    unlink(PATH);
    rmdir(directory);
}

TestSuite(db, .init = begin, .fini = end);

Test(db, a_path_is_never_taken_for_a_uri)
{
    struct stat file;
    cr_expect(stat(PATH, &file) == 0 && file.st_size > 0);
}

Test(db, no_statement_may_corrupt_the_file)
{
    db_script(&db, "PRAGMA writable_schema = ON; DELETE FROM sqlite_schema");
    cr_expect(strstr(db.error.message, "may not be modified"));
}

Test(db, a_reader_without_locks_learns_of_a_writer)
{
    cr_assert_eq(utimensat(AT_FDCWD, PATH, (struct timespec[2]){0}, 0), 0);
    struct db reader;
    db_open(&reader, PATH, DB_UNLOCKED, "cannot read", "");
    db_script(&reader, "BEGIN; SELECT n FROM t");
    db_refuse_if_modified(&reader);
    cr_expect_not(reader.failure);
    db_script(&db, "INSERT INTO t VALUES (1)");
    db_refuse_if_modified(&reader);
    cr_expect(strstr(reader.error.message, "written to while it was read"));
    db_close(&reader);
}
