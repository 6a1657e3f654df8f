/* The SQLite store with a full disk, SIGKILL, many threads and the wrong file. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sqlite_rig.h"
#include "store/recording.h"

TestSuite(fleet_sqlite_faults, .init = begin, .fini = end);

Test(fleet_sqlite_faults, a_full_disk_refuses_and_the_retry_counts_once)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    struct totals model = {0};
    for (uint64_t i = 0; i < 6; i++) {
        struct sent sent = {i, i * 10, 10, i % SERVICES, i % HOSTS};
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){8192, before.rlim_max});
        int result = send_to(store, sent, NULL, &error);
        setrlimit(RLIMIT_FSIZE, &before);
        cr_assert(result == -1 && error.code == ENOSPC, "%s", error.message);
        assert_holds(model);
        send_one(sent, &model);
    }
    assert_holds(model);
}

static struct sent numbered(uint64_t number)
{
    return (struct sent){number, number * 700, 10, number % SERVICES, number % HOSTS};
}

/* Writes each number to the pipe once it is stored. */
static _Noreturn void work_until_killed(uint64_t first, int acknowledgements)
{
    struct fleet_store *own = fleet_store_sqlite(PATH, &rules, &error);
    for (uint64_t number = first; own && send_to(own, numbered(number), NULL, &error) == 0 &&
                                  write(acknowledgements, &number, sizeof number) > 0;
         number++)
        own->compact(own, (EPOCH_S + numbered(number).at_s) * NS_PER_S, &error);
    _exit(1);
}

Test(fleet_sqlite_faults, what_was_acknowledged_survives_sigkill)
{
    remove_store();
    uint64_t next = 0, number, state = 1;
    for (int round = 0; round < 25; round++) {
        int ends[2];
        cr_assert_eq(pipe(ends), 0);
        pid_t child = fork();
        cr_assert_geq(child, 0);
        if (child == 0)
            work_until_killed(next, ends[1]);
        close(ends[1]);
        cr_assert_eq(read(ends[0], &number, sizeof number), sizeof number);
        usleep((useconds_t)draw(&state, 3000));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        while (read(ends[0], &number, sizeof number) > 0)
            continue;
        next = number + 1;
        close(ends[0]);
    }
    reopen();
    struct totals model = {0};
    for (number = 0; number <= next; number++)
        send_to(number == next ? store : NULL, numbered(number), &model, &error);
    assert_holds(model);
}

static void *send_hundred(UNUSED void *unused)
{
    struct error failure;
    for (uint64_t number = 0; number < 100; number++)
        if (send_to(store, numbered(number), NULL, &failure) != 0 ||
            store->compact(store, (EPOCH_S + numbered(number).at_s) * NS_PER_S, &failure) < 0)
            abort();
    return NULL;
}

static void write_meanwhile(const struct bucket *bucket, void *context)
{
    uint64_t *uploads = context;
    if (!*uploads) {
        pthread_t threads[6];
        for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
            cr_assert_eq(pthread_create(&threads[i], NULL, send_hundred, NULL), 0);
        for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
            pthread_join(threads[i], NULL);
    }
    *uploads += bucket->uploads;
}

Test(fleet_sqlite_faults, threads_upload_and_compact_while_a_scan_sees_one_spec)
{
    struct totals model = {0};
    for (uint64_t i = 0; i < 20; i++)
        send_one((struct sent){1000 + i, i * 10, 10, 0, 1}, &model);
    struct fleet_read read = {0, UINT64_MAX, true, .deadline_ns = UINT64_MAX};
    uint64_t uploads = 0, series = (uint64_t)ask("SELECT id FROM series WHERE by_host");
    cr_assert_eq(store->scan(store, &read, &series, 1, write_meanwhile, &uploads, &error), 0);
    cr_assert_eq(uploads, 20);
    for (uint64_t number = 0; number < 100; number++)
        send_to(NULL, numbered(number), &model, NULL);
    assert_holds(model);

    read.deadline_ns = 1;
    cr_assert_eq(store->scan(store, &read, &series, 1, write_meanwhile, &uploads, &error), -1);
    cr_assert_eq(error.code, ETIMEDOUT);
    read.deadline_ns = UINT64_MAX;
    ask("UPDATE buckets SET counts = x'0501'");
    cr_assert_eq(store->scan(store, &read, &series, 1, write_meanwhile, &uploads, &error), -1);
    cr_assert(strstr(error.message, "damaged"));
}

static void *read_again(UNUSED void *unused)
{
    struct db *db = sqlite_begin_read((struct sqlite_store *)store);
    db_run(db, "sweeps");
    return db;
}

Test(fleet_sqlite_faults, overlapping_readers_do_not_let_the_log_grow_for_ever)
{
    struct sqlite_store *inside = (struct sqlite_store *)store;
    inside->log_pages_max = 100;
    void *first = read_again(NULL), *second;
    for (uint64_t number = 0; number < 50; number++)
        send_one(numbered(number), NULL);
    cr_assert(inside->log_is_long);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, read_again, NULL), 0);
    usleep(20000);
    cr_assert_eq(sqlite_end_read(inside, first, &error), 0);
    pthread_join(thread, &second);
    send_one(numbered(50), NULL);
    cr_assert_not(inside->log_is_long);
    cr_assert_eq(sqlite_end_read(inside, second, &error), 0);
}

static void assert_refused(const char *cause)
{
    cr_assert(!fleet_store_sqlite(PATH, &rules, &error) && strstr(error.message, cause));
    cr_assert(!fleet_store_sqlite(PATH, NULL, &error) && strstr(error.message, cause));
}

Test(fleet_sqlite_faults, the_file_is_private_and_known_by_its_kind_and_version)
{
    struct totals model = {0};
    send_one(numbered(1), &model);
    struct stat file, log;
    cr_assert(stat(PATH, &file) == 0 && stat(PATH "-wal", &log) == 0);
    cr_assert_eq((file.st_mode | log.st_mode) & 0777, 0600);
    store->close(store);
    cr_assert((store = fleet_store_sqlite(PATH, NULL, &error)));
    cr_assert_eq(send_to(store, numbered(2), NULL, &error), -1);
    assert_holds(model);

    ask("PRAGMA user_version = 2");
    assert_refused("a newer cst");
    char *recording = xasprintf("PRAGMA application_id = %d", RECORDING_APPLICATION);
    ask(recording);
    free(recording);
    assert_refused("a recording");
    ask("PRAGMA application_id = 0");
    assert_refused("other program");
    remove_store();
    cr_assert(!fleet_store_sqlite(PATH, NULL, &error) && error.code == ENOENT);
    cr_assert(access(PATH, F_OK) != 0);
}

Test(fleet_sqlite_faults, a_generated_column_is_refused)
{
    ask("ALTER TABLE names ADD big AS (zeroblob(9000000))");
    assert_refused("generated column");
}

Test(fleet_sqlite_faults, a_time_that_is_text_ends_the_scan)
{
    send_one(numbered(1), NULL);
    ask("UPDATE buckets SET start_s = 'noon'");
    struct fleet_read read = {.to_ns = UINT64_MAX, .by_host = true};
    cr_assert_eq(store->scan(store, &read, (uint64_t[]){1}, 1, add_bucket, NULL, &error), -1);
    cr_expect(strstr(error.message, "start_s is no whole number"), "%s", error.message);
}

Test(fleet_sqlite_faults, too_few_descriptors_leave_no_log)
{
    store->close(store);
    store = NULL;
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    for (int writes = 0; writes < 2; writes++) {
        struct fleet_store *opened = NULL;
        for (rlim_t limit = 3; !opened; limit++) {
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, usual.rlim_max});
            opened = fleet_store_sqlite(PATH, writes ? &rules : NULL, &error);
            setrlimit(RLIMIT_NOFILE, &usual);
            if (opened)
                opened->close(opened);
            cr_assert(opened || error.code == EMFILE, "%s", error.message);
            cr_assert_neq(access(PATH "-wal", F_OK), 0);
        }
    }
}
