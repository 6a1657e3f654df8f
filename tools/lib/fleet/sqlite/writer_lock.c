/* Who may use which connection, and when.
 *
 * SQLite can begin its log afresh only when no reader needs it. If queries overlapped
 * for ever, the log would fill the disk. So when it is long, new readers wait for the others to
 * finish. Uploads never wait for a reader. */
#include <time.h>

#include "fleet/sqlite/store.h"

enum {
    IDLE_READERS_MAX = 4,
    CHECKPOINT_PAGES = 1000,
    READER_WAIT_S = 5,
};

void sqlite_lock_writer(struct sqlite_store *store)
{
    uint64_t ticket = store->next_ticket++;
    while (store->serving_ticket != ticket)
        pthread_cond_wait(&store->changed, &store->lock);
}

void sqlite_unlock_writer(struct sqlite_store *store)
{
    store->serving_ticket++;
    pthread_cond_broadcast(&store->changed);
}

int sqlite_log_grew(void *context, sqlite3 *handle, const char *name, int pages)
{
    struct sqlite_store *store = context;
    if (pages >= CHECKPOINT_PAGES)
        sqlite3_wal_checkpoint(handle, name);
    pthread_mutex_lock(&store->lock);
    store->log_is_long = pages >= store->log_pages_max;
    pthread_mutex_unlock(&store->lock);
    return SQLITE_OK;
}

/* The lock is held. Meanwhile this counts as a reader, so that the others keep waiting. */
static void empty_log(struct sqlite_store *store)
{
    store->readers++;
    sqlite_lock_writer(store);
    pthread_mutex_unlock(&store->lock);
    sqlite3_wal_checkpoint(store->writer.db.handle, NULL);
    pthread_mutex_lock(&store->lock);
    store->log_is_long = false;
    store->readers--;
    sqlite_unlock_writer(store);
}

static void await_short_log(struct sqlite_store *store)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += READER_WAIT_S;
    while (store->log_is_long && store->readers)
        if (pthread_cond_timedwait(&store->changed, &store->lock, &limit) != 0)
            return;
    if (store->log_is_long)
        empty_log(store);
}

struct db *sqlite_begin_read(struct sqlite_store *store)
{
    pthread_mutex_lock(&store->lock);
    await_short_log(store);
    store->readers++;
    struct db *db =
        store->idle_readers.count ? store->idle_readers.items[--store->idle_readers.count] : NULL;
    pthread_mutex_unlock(&store->lock);
    if (!db) {
        db = xmalloc(sizeof *db);
        sqlite_open_reader(db, store->path, store->read_subject);
    }
    db_run(db, "begin_read");
    return db;
}

int sqlite_end_read(struct sqlite_store *store, struct db *db, struct error *error)
{
    db_refuse_if_modified(db);
    int result = sqlite_check(db, error);
    if (db->handle)
        db_recover(db); /* which ends the transaction */
    pthread_mutex_lock(&store->lock);
    bool keep = result == 0 && store->idle_readers.count < IDLE_READERS_MAX;
    if (keep)
        vector_push(&store->idle_readers, db);
    if (!--store->readers)
        pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
    if (!keep) {
        db_close(db);
        free(db);
    }
    return result;
}
