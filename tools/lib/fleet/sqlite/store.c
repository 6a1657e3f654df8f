/* A fleet's store in one SQLite file: its interface, and where transactions begin and end. */
#include "fleet/sqlite/store.h"

#include <errno.h>

enum {
    LOG_PAGES_MAX = 32768 /* 128 MB */
};

struct waiting_upload {
    const struct upload *upload;
    struct error *error;
    int result;
    bool done;
    struct waiting_upload *next;
};

static struct sqlite_store *store_of(struct fleet_store *interface)
{
    return (struct sqlite_store *)interface;
}

static void begin_write(struct sqlite_writer *writer)
{
    db_run(&writer->db, "begin_write");
    int64_t sweeps = db_run(&writer->db, "sweeps");
    if (sweeps != writer->sweeps)
        sqlite_cache_free(writer);
    writer->sweeps = sweeps;
}

static int end_write(struct sqlite_writer *writer, struct error *error)
{
    db_run(&writer->db, "commit");
    if (sqlite_check(&writer->db, error) == 0)
        return 0;
    db_recover(&writer->db);
    sqlite_cache_free(writer); /* it has the ids of rows that are now undone */
    /* On a full disk, this lets the next transaction use the log's space again. */
    sqlite3_wal_checkpoint(writer->db.handle, NULL);
    return -1;
}

static void commit_uploads(struct sqlite_writer *writer, struct waiting_upload *first)
{
    begin_write(writer);
    for (struct waiting_upload *each = first; each; each = each->next)
        each->result = sqlite_put(writer, each->upload, each->error);
    struct error error;
    if (end_write(writer, &error) == 0)
        return;
    for (struct waiting_upload *each = first; each; each = each->next) {
        each->result = -1;
        *each->error = error;
    }
}

/* The first to wait commits for all who have come by the time it has the lock, so they share one
 * flush. */
static int put(struct fleet_store *interface, const struct upload *upload, struct error *error)
{
    struct sqlite_store *store = store_of(interface);
    if (!store->writable)
        return error_set(error, EROFS, "%s: it was opened for reading", store->write_subject);
    struct waiting_upload self = {.upload = upload, .error = error};
    pthread_mutex_lock(&store->lock);
    *store->waiting_end = &self;
    store->waiting_end = &self.next;
    if (store->waiting == &self) {
        sqlite_lock_writer(store);
        store->waiting = NULL;
        store->waiting_end = &store->waiting;
        pthread_mutex_unlock(&store->lock);
        commit_uploads(&store->writer, &self);
        pthread_mutex_lock(&store->lock);
        for (struct waiting_upload *each = &self; each; each = each->next)
            each->done = true;
        sqlite_unlock_writer(store);
    }
    while (!self.done)
        pthread_cond_wait(&store->changed, &store->lock);
    pthread_mutex_unlock(&store->lock);
    return self.result; /* NOLINT(clang-analyzer-core.StackAddressEscape): it has left the list */
}

static int compact(struct fleet_store *interface, uint64_t now_wall_ns, struct error *error)
{
    struct sqlite_store *store = store_of(interface);
    if (!store->writable)
        return error_set(error, EROFS, "%s: it was opened for reading", store->write_subject);
    pthread_mutex_lock(&store->lock);
    sqlite_lock_writer(store);
    pthread_mutex_unlock(&store->lock);

    uint64_t now_s = now_wall_ns / NS_PER_S;
    begin_write(&store->writer);
    bool more = sqlite_merge(&store->writer, now_s);
    more |= sqlite_expire(&store->writer, now_s);
    int result = end_write(&store->writer, error);

    pthread_mutex_lock(&store->lock);
    sqlite_unlock_writer(store);
    pthread_mutex_unlock(&store->lock);
    return result < 0 ? -1 : more;
}

static int list(struct fleet_store *interface, const struct fleet_read *read,
                struct series_list *found, struct error *error)
{
    struct db *db = sqlite_begin_read(store_of(interface));
    sqlite_list(db, read, found);
    return sqlite_end_read(store_of(interface), db, error);
}

static int scan(struct fleet_store *interface, const struct fleet_read *read,
                const uint64_t *series, size_t series_count,
                void (*visit)(const struct bucket *, void *), void *context, struct error *error)
{
    struct db *db = sqlite_begin_read(store_of(interface));
    sqlite_scan(db, read, series, series_count, visit, context);
    return sqlite_end_read(store_of(interface), db, error);
}

static int load_stacks(struct fleet_store *interface, const struct fleet_read *read,
                       const uint64_t *keys, size_t count, struct loaded_stack *loaded,
                       struct error *error)
{
    struct db *db = sqlite_begin_read(store_of(interface));
    sqlite_load_stacks(db, read, keys, count, loaded);
    return sqlite_end_read(store_of(interface), db, error);
}

static void close_store(struct fleet_store *interface)
{
    struct sqlite_store *store = store_of(interface);
    vector_each (db, &store->idle_readers) {
        db_close(*db);
        free(*db);
    }
    vector_free(&store->idle_readers);
    db_close(&store->writer.db);
    sqlite_cache_free(&store->writer);
    vector_free(&store->writer.counts.counts);
    text_free(&store->writer.bytes);
    pthread_mutex_destroy(&store->lock);
    pthread_cond_destroy(&store->changed);
    free(store->path);
    free(store->read_subject);
    free(store->write_subject);
    free(store);
}

struct fleet_store *fleet_store_sqlite(const char *path, const struct fleet_rules *rules,
                                       struct error *error)
{
    struct sqlite_store *store = xmalloc(sizeof *store);
    *store = (struct sqlite_store){
        .interface = {.put = put,
                      .compact = compact,
                      .list = list,
                      .scan = scan,
                      .load_stacks = load_stacks,
                      .close = close_store},
        .path = xstrdup(path),
        .read_subject = xasprintf("cannot read %s", path),
        .write_subject = xasprintf("cannot write to %s", path),
        .writable = rules != NULL,
        .log_pages_max = LOG_PAGES_MAX,
        .waiting_end = &store->waiting,
    };
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->changed, NULL);
    if (rules) {
        store->writer.rules = *rules;
        sqlite_open_writer(&store->writer.db, path, store->write_subject);
        if (!store->writer.db.failure)
            sqlite3_wal_hook(store->writer.db.handle, sqlite_log_grew, store);
    }
    if ((rules ? sqlite_check(&store->writer.db, error)
               : sqlite_end_read(store, sqlite_begin_read(store), error)) == 0)
        return &store->interface;
    close_store(&store->interface);
    return NULL;
}
