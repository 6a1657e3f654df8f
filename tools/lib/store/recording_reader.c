#include "store/recording_reader.h"

#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/io/file.h"
#include "base/title.h"
#include "store/catalog.h"

EMBED(recording_reads, "tools/lib/store/assets/recording_read.sql");

enum {
    WAIT_FOR_WRITER_MS = 5000
};

struct recording_file {
    struct db db;
    char *subject;
    int64_t version;
    struct catalog_ids ids;
    struct id_list threads; /* each is itself; the list says which exist */
    struct intern strings;
};

bool recording_has_magic(const void *bytes, size_t size)
{
    static const char magic[] = "SQLite format 3";
    return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

static const char *keep(struct recording_file *file, sqlite3_stmt *row, int column)
{
    return intern_get(&file->strings, intern_add_string(&file->strings, db_text(row, column)));
}

static const char *keep_or_null(struct recording_file *file, sqlite3_stmt *row, int column)
{
    return db_is_null(row, column) ? NULL : keep(file, row, column);
}

static int64_t number_or_unknown(sqlite3_stmt *row, int column)
{
    return db_is_null(row, column) ? -1 : sqlite3_column_int64(row, column);
}

/* A time, a length or a weight. None is negative, so the sum of two cannot overflow. */
static uint64_t amount(struct db *db, sqlite3_stmt *row, int column)
{
    int64_t value = catalog_integer(db, row, column);
    if (value < 0)
        db_fail(db, "it is damaged: a %s is negative", sqlite3_column_name(row, column));
    return (uint64_t)value;
}

/* Totals keep to the same bound as single amounts. */
static void add_up(struct db *db, uint64_t *total, uint64_t value, const char *what)
{
    if ((*total += value) > INT64_MAX)
        db_fail(db, "it is damaged: its %s add up to 2^63 or more", what);
}

/* The whole recording is read in one transaction, so one that is still growing stays consistent. */
static int64_t begin_reading(struct recording_file *file, const char *path, enum db_mode mode)
{
    db_open(&file->db, path, mode, file->subject, recording_reads);
    if (!file->db.failure) {
        sqlite3_busy_timeout(file->db.handle, WAIT_FOR_WRITER_MS);
        sqlite3_limit(file->db.handle, SQLITE_LIMIT_LENGTH, CATALOG_TEXT_BYTES_MAX);
    }
    db_script(&file->db, "BEGIN");
    return db_run(&file->db, "application");
}

static void open_file(struct recording_file *file, const char *path)
{
    struct db *db = &file->db;
    int64_t application = begin_reading(file, path, DB_READ);
    if (db->failure == SQLITE_READONLY_ROLLBACK) {
        /* Its writer died in the middle of a flush, which has to be undone first. */
        db_close(db);
        application = begin_reading(file, path, DB_WRITE);
    }
    if (db->failure == SQLITE_READONLY_ROLLBACK) {
        db->failure = 0;
        db_fail(db, "a flush was cut short. Copy it and its -journal to where you may write");
    }
    if (application != RECORDING_APPLICATION)
        db_fail(db, "it is not a recording of cst");
    int64_t version = file->version = db_run(db, "version");
    if (version > RECORDING_VERSION)
        db_fail(db, "it has format version %lld, and this cst reads up to %d. Use a newer cst",
                (long long)version, RECORDING_VERSION);
    if (version < RECORDING_FIRST_VERSION)
        db_fail(db, "it is damaged: it has no format version");
    db_refuse_computed_columns(db);
    /* SQLite notices a missing page, but fills up part of one with zeroes. */
    struct stat status;
    if (stat(path, &status) == 0 && db_run(db, "ends_inside_a_page", DB_INT(status.st_size)))
        db_fail(db, "it is damaged: its end is missing");
}

/* NULL if the recording names no command. */
static char *title_of_stored_command(const char *command)
{
    json_t *array = command ? json_loads(command, 0, NULL) : NULL;
    VECTOR(const char *) words = {0};
    for (size_t i = 0; json_is_string(json_array_get(array, i)); i++)
        vector_push(&words, json_string_value(json_array_get(array, i)));
    vector_push(&words, NULL);
    char *title = words.count > 1 ? title_of_command(words.items) : NULL;
    vector_free(&words);
    json_decref(array);
    return title;
}

/* Whether it is "process 4107" or the like. Such a process may have rewritten its command line, so
 * that even the first word holds arguments. */
static bool names_no_command(const char *title)
{
    size_t word = strcspn(title, " ");
    bool is_pids =
        has_prefix(title, "process") && !title[word + strspn(title + word, " ,0123456789")];
    return is_pids || strcmp(title, "the whole machine") == 0 || has_prefix(title, "cgroup ");
}

static const char *read_shared_title(struct recording_file *file, const struct stored_run *run)
{
    const char *stored = NULL;
    db_each (row, &file->db, "shared_title")
        stored = keep_or_null(file, row, 0);
    if (stored || !run->title || !run->command || names_no_command(run->title))
        return stored ?: run->title;
    char *title = title_of_stored_command(run->command);
    const char *kept =
        title ? intern_get(&file->strings, intern_add_string(&file->strings, title)) : NULL;
    free(title);
    return kept;
}

static void read_run(struct recording *recording)
{
    struct recording_file *file = recording->file;
    struct db *db = &file->db;
    struct stored_run *run = &recording->run;
    db_each (row, db, "run") {
        const char **texts[] = {&run->tool,   &run->title,        &run->command,  &run->host,
                                &run->kernel, &run->architecture, &run->processor};
        for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
            *texts[i] = keep_or_null(file, row, (int)i);
        run->cpus = (uint32_t)db_number(row, 7);
        run->start_ns = amount(db, row, 8);
        run->end_ns = amount(db, row, 9);
        run->start_wall_ns = amount(db, row, 10);
        run->complete = db_number(row, 11);
        run->windowed = db_number(row, 12);
    }
    run->shared_title = read_shared_title(file, run);
    run->clock_lead_ns = db_run(db, "clock_lead");
    if (run->end_ns < run->start_ns)
        run->end_ns = run->start_ns;
    db_each (row, db, "notes")
        notes_add_on(&recording->notes, keep_or_null(file, row, 1), "%s", db_text(row, 0));
    if (!run->complete)
        notes_add(&recording->notes, "Incomplete: this recording was not finished. It ends at its "
                                     "last flush, and may lack counts, names and notes.");
}

static struct stream read_stream(struct recording_file *file, sqlite3_stmt *row)
{
    double rate_hz = sqlite3_column_double(row, 7);
    return (struct stream){.id = (uint32_t)db_number(row, 0),
                           .name = keep(file, row, 1),
                           .event = keep(file, row, 2),
                           .source = keep(file, row, 3),
                           .unit = keep(file, row, 4),
                           .exact = db_number(row, 5),
                           .period = amount(&file->db, row, 6),
                           .rate_hz = rate_hz > 0 && rate_hz <= NS_PER_S ? rate_hz : 0,
                           .lost = amount(&file->db, row, 8),
                           .truncated = amount(&file->db, row, 9),
                           .throttled = amount(&file->db, row, 10)};
}

static void read_small_tables(struct recording *recording)
{
    struct recording_file *file = recording->file;
    struct db *db = &file->db;
    db_each (row, db, "streams")
        vector_push(&recording->streams, read_stream(file, row));
    vector_push(&recording->threads, (struct stored_thread){-1, -1, ""});
    db_each (row, db, "threads")
        if (catalog_in_sequence(db, row, recording->threads.count))
            vector_push(&recording->threads,
                        (struct stored_thread){(int32_t)number_or_unknown(row, 1),
                                               (int32_t)number_or_unknown(row, 2),
                                               keep(file, row, 3)});
    for (uint32_t id = 0; id < recording->threads.count; id++)
        vector_push(&file->threads.ids, id);
    db_each (row, db, "counts")
        vector_push(&recording->counts,
                    (struct stored_count){keep(file, row, 0), keep(file, row, 1),
                                          keep_or_null(file, row, 2), keep_or_null(file, row, 3),
                                          !db_is_null(row, 4), db_number(row, 4), db_number(row, 5),
                                          db_number(row, 6)});
    db_each (row, db, "gaps")
        vector_push(&recording->gaps, (struct stored_gap){(uint32_t)db_number(row, 0),
                                                          catalog_id(db, &file->threads, row, 1),
                                                          db_number(row, 2), db_number(row, 3)});
}

struct recording *recording_open(const char *path, struct stack_table *table, struct error *error)
{
    struct recording *recording = xcalloc(1, sizeof *recording);
    struct recording_file *file = recording->file = xcalloc(1, sizeof *file);
    file->subject = xasprintf("cannot read %s", path);
    open_file(file, path);
    read_run(recording);
    read_small_tables(recording);
    if (table)
        catalog_load(&file->db, table, &file->ids);
    if (db_check(&file->db, error) == 0)
        return recording;
    recording_close(recording);
    return NULL;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    struct recording_file *file = recording->file;
    db_close(&file->db);
    vector_free(&file->ids.stacks.ids);
    vector_free(&file->ids.label_sets.ids);
    vector_free(&file->threads.ids);
    intern_free(&file->strings);
    free(file->subject);
    free(file);
    vector_free(&recording->streams);
    vector_free(&recording->threads);
    vector_free(&recording->counts);
    vector_free(&recording->gaps);
    notes_free(&recording->notes);
    free(recording);
}

const struct stream *recording_stream(const struct recording *recording, const char *name)
{
    vector_each (stream, &recording->streams)
        if (strcmp(stream->name, name) == 0)
            return stream;
    return NULL;
}

int recording_each_sample(struct recording *recording, uint32_t stream,
                          void (*visit)(const struct stored_sample *, void *), void *context,
                          struct error *error)
{
    struct recording_file *file = recording->file;
    struct db *db = &file->db;
    uint64_t count = 0, weight = 0;
    db_each (row, db, "samples", DB_INT(stream)) {
        struct stored_sample sample = {.stream = stream,
                                       .thread = catalog_id(db, &file->threads, row, 0),
                                       .time_ns = amount(db, row, 1),
                                       .count = amount(db, row, 2),
                                       .weight = amount(db, row, 3),
                                       .stack = catalog_id(db, &file->ids.stacks, row, 4),
                                       .labels = catalog_id(db, &file->ids.label_sets, row, 5)};
        add_up(db, &count, sample.count, "samples");
        add_up(db, &weight, sample.weight, "weights");
        if (!db->failure)
            visit(&sample, context);
    }
    return db_check(db, error);
}

int recording_each_wait(struct recording *recording,
                        void (*visit)(const struct stored_wait *, void *), void *context,
                        struct error *error)
{
    struct recording_file *file = recording->file;
    struct db *db = &file->db;
    uint64_t total_ns = 0;
    db_each (row, db, "waits") {
        struct stored_wait wait = {.thread = catalog_id(db, &file->threads, row, 0),
                                   .time_ns = amount(db, row, 1),
                                   .duration_ns = amount(db, row, 2),
                                   .blocked = db_number(row, 3),
                                   .at_least = db_number(row, 4),
                                   .idle = db_number(row, 5),
                                   .kind = db_is_null(row, 6) ? NULL : db_text(row, 6),
                                   .stack = catalog_id(db, &file->ids.stacks, row, 7)};
        add_up(db, &total_ns, wait.duration_ns, "waits");
        if (!db->failure)
            visit(&wait, context);
    }
    return db_check(db, error);
}

int recording_each_wait_sum(struct recording *recording,
                            void (*visit)(const struct stored_wait_sum *, void *), void *context,
                            struct error *error)
{
    struct recording_file *file = recording->file;
    struct db *db = &file->db;
    uint64_t total_ns = 0, count = 0;
    if (file->version == RECORDING_FIRST_VERSION)
        return 0;
    db_each (row, db, "wait_sums") {
        struct stored_wait_sum sum = {.thread = catalog_id(db, &file->threads, row, 0),
                                      .time_ns = amount(db, row, 1),
                                      .duration_ns = amount(db, row, 2),
                                      .asleep_ns = amount(db, row, 3),
                                      .runnable_ns = amount(db, row, 4),
                                      .count = amount(db, row, 5)};
        if (sum.asleep_ns + sum.runnable_ns > sum.duration_ns)
            db_fail(db, "it is damaged: a sum of waits is longer than its interval");
        add_up(db, &total_ns, sum.duration_ns, "sums of waits");
        add_up(db, &count, sum.count, "counts of waits");
        if (!db->failure)
            visit(&sum, context);
    }
    return db_check(db, error);
}

int recording_each_interval(struct recording *recording,
                            void (*visit)(const struct stored_interval *, void *), void *context,
                            struct error *error)
{
    struct db *db = &recording->file->db;
    db_each (row, db, "intervals") {
        struct stored_interval interval = {.thread =
                                               catalog_id(db, &recording->file->threads, row, 0),
                                           .id_high = db_number(row, 1),
                                           .id_low = db_number(row, 2),
                                           .begin_ns = amount(db, row, 3),
                                           .cut = db_number(row, 5)};
        interval.end_ns = interval.begin_ns + amount(db, row, 4);
        if (!db->failure)
            visit(&interval, context);
    }
    return db_check(db, error);
}

int recording_each_event(struct recording *recording,
                         void (*visit)(const struct stored_event *, void *), void *context,
                         struct error *error)
{
    struct recording_file *file = recording->file;
    struct db *db = &file->db;
    db_each (row, db, "events") {
        struct stored_event event = {.thread = catalog_id(db, &file->threads, row, 0),
                                     .time_ns = amount(db, row, 1),
                                     .duration_ns = number_or_unknown(row, 2),
                                     .cpu = (int32_t)number_or_unknown(row, 3),
                                     .name = db_text(row, 4),
                                     .fields = db_is_null(row, 5) ? "{}" : db_text(row, 5),
                                     .stack = catalog_id(db, &file->ids.stacks, row, 6)};
        if (!db->failure)
            visit(&event, context);
    }
    return db_check(db, error);
}
