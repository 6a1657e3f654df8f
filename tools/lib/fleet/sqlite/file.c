/* Opens a fleet's file, and makes sure that it is one. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/io/file.h"
#include "base/io/trust.h"
#include "fleet/sqlite/store.h"
#include "store/recording_reader.h"

EMBED(fleet_sqlite_schema, "tools/lib/fleet/sqlite/assets/schema.sql");
EMBED(fleet_sqlite_statements, "tools/lib/fleet/sqlite/assets/queries.sql");

enum {
    FLEET_APPLICATION = 0x63737446, /* "cstF", as the file's application_id */
    FLEET_VERSION = 1,              /* its user_version */
    BUSY_MS = 10000,                /* how long another process may keep the file */
};

int sqlite_check(const struct db *db, struct error *error)
{
    if (db_check(db, error) == 0)
        return 0;
    int kind = db->failure & 0xff;
    /* To our callers, EDQUOT means too many series. */
    if (error->code == EDQUOT || error->code == EFBIG)
        error->code = ENOSPC;
    else if (kind == SQLITE_BUSY || kind == SQLITE_PROTOCOL ||
             (kind == SQLITE_IOERR && error->code != ENOSPC))
        error->code = EAGAIN;
    return -1;
}

/* Fails `db` if the file holds anything else. */
static bool is_empty(struct db *db)
{
    bool empty = false;
    db_refuse_computed_columns(db);
    db_each (row, db, "identity") {
        uint64_t application = db_number(row, 0), version = db_number(row, 1);
        if (!application && !db_number(row, 2))
            empty = true;
        else if (application == RECORDING_APPLICATION)
            db_fail(db, "it is a recording of one run, which `cst report` reads, and no fleet "
                        "database");
        else if (application != FLEET_APPLICATION)
            db_fail(db, "it is the database of some other program");
        else if (version > FLEET_VERSION)
            db_fail(db, "a newer cst wrote it, in version %d of the format. This one knows %d",
                    (int)version, FLEET_VERSION);
    }
    return empty;
}

/* SQLite needs one each for the file, its log and the log's index. With only two, it would make the
 * log and then be unable to remove it. */
static bool has_descriptors(struct db *db, const char *subject)
{
    *db = (struct db){.subject = subject};
    int spare[3];
    size_t count = 0;
    while (count < ARRAY_LENGTH(spare) && (spare[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    if (count < ARRAY_LENGTH(spare)) {
        error_errno(&db->error, "%s", subject);
        db->failure = SQLITE_CANTOPEN;
    }
    while (count)
        close(spare[--count]);
    return !db->failure;
}

static void open_file(struct db *db, const char *path, enum db_mode mode, const char *subject)
{
    db_open(db, path, mode, subject, fleet_sqlite_statements);
    if (!db->failure)
        sqlite3_busy_timeout(db->handle, BUSY_MS);
}

/* Of two that switch to a log at once, one fails without waiting, lest they wait for each other. */
static void use_log(struct db *db)
{
    for (int waited_ms = 0; !db->failure; waited_ms += 10) {
        db_script(db, "PRAGMA journal_mode = WAL");
        if ((db->failure & 0xff) != SQLITE_BUSY || waited_ms >= BUSY_MS)
            return;
        db_recover(db);
        sqlite3_sleep(10);
    }
}

static void create_tables(struct db *db)
{
    char *identity = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                               FLEET_APPLICATION, FLEET_VERSION);
    db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    db_run(db, "begin_write");
    if (is_empty(db)) { /* another process may have been quicker */
        db_script(db, identity);
        db_script(db, fleet_sqlite_schema);
    }
    db_run(db, "commit");
    free(identity);
}

/* Makes the file if need be. Whoever owns it reads all that is stored in it. */
static int claim_file(const char *path, const char *subject, struct error *error)
{
    struct place place;
    if (trust_find(&place, path, subject, error) < 0)
        return -1;
    const char *name = *path_basename(place.path) ? path_basename(place.path) : ".";
    struct stat directory, file;
    int result = 0;
    /* SQLite gives its log the mode of the file. Unlike open and close, mknod cannot release the
     * locks that another connection of this process holds. */
    if ((mknodat(place.directory, name, S_IFREG | 0600, 0) < 0 && errno != EEXIST) ||
        fstat(place.directory, &directory) < 0 ||
        fstatat(place.directory, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
        result = error_errno(error, "%s", subject);
    else if (trust_is_planted(&directory, &file))
        result = error_set(error, EPERM, "%s: it is another user's file", subject);
    place_free(&place);
    return result;
}

void sqlite_open_writer(struct db *db, const char *path, const char *subject)
{
    if (!has_descriptors(db, subject))
        return;
    if (claim_file(path, subject, &db->error) < 0) {
        db->failure = SQLITE_CANTOPEN;
        return;
    }
    open_file(db, path, DB_WRITE, subject);
    if (!db->failure && sqlite3_db_readonly(db->handle, "main"))
        db_fail(db, "%s", strerror(EACCES));
    if (is_empty(db))
        create_tables(db);
    use_log(db);
    db_run(db, "sweeps"); /* the first read opens the log, while there are descriptors for it */
    /* With FULL, a commit has reached the disk. Debian's default is to overwrite what is deleted.
     */
    db_script(db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                  "PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;"
                  "PRAGMA journal_size_limit = 4194304");
}

/* Even to read, SQLite makes a log if there is none. That fails in a directory that we may not
 * write to. And beside such a file the log would stay, and keep the file's owner from writing. */
static enum db_mode reading_mode(const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return DB_WRITE;
    char *log = xasprintf("%s-wal", real);
    char *directory = xstrndup(real, path_basename(real) - real);
    bool may_have_log =
        eaccess(log, F_OK) == 0 || (eaccess(real, W_OK) == 0 && eaccess(directory, W_OK) == 0);
    free(directory);
    free(log);
    free(real);
    return may_have_log ? DB_WRITE : DB_UNLOCKED;
}

void sqlite_open_reader(struct db *db, const char *path, const char *subject)
{
    if (!has_descriptors(db, subject))
        return;
    open_file(db, path, reading_mode(path), subject);
    db_script(db, "PRAGMA query_only = ON");
    if (is_empty(db))
        db_fail(db, "it is empty");
}

bool fleet_store_is_sqlite(const char *path)
{
    /* A pipe must not lose its first bytes. */
    struct stat status;
    int fd =
        !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    uint32_t header[18]; /* of an SQLite file: the application's id is at byte 68 */
    bool is_whole = read(fd, header, sizeof header) == sizeof header;
    close(fd);
    return is_whole && recording_has_magic(header, sizeof header) &&
           be32toh(header[17]) == FLEET_APPLICATION;
}
