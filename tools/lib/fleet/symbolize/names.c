/* Queries say which builds they want, and two threads fetch them: one from the directories, and one
 * from debuginfod, so that a slow network holds up nothing that is at hand. One lock guards it all,
 * since libdw's handles are not for sharing; it is not held while a build loads. */
#include "fleet/symbolize/names.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/process/thread.h"
#include "fleet/symbolize/frames.h"

#define WAIT_MAX_NS (3 * NS_PER_S)
#define DOWNLOAD_RETRY_NS (10 * NS_PER_S)
#define IDLE_NS (60 * NS_PER_S)

enum {
    BUILDS_MAX = 4096,
    LOADED_MAX = 200,  /* each keeps up to three files open */
    SEARCH_THRIFT = 10 /* searching the directories takes at most a tenth of the time */
};

struct wanted {
    char id[BUILD_ID_HEX_SIZE];
    struct symbol_build *build;
    uint64_t used_ns, stamp, download_tried_ns;
    unsigned users;
    bool look, download; /* is yet to be done */
};

struct fleet_symbolizer {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t searcher, downloader;
    struct symbol_directories *directories; /* the searcher's own, as is the next */
    uint64_t next_search_ns;
    VECTOR(struct wanted *) builds;
    size_t loaded;
    bool downloads, stopping;
    _Atomic uint64_t download_deadline_ns;
};

static void install(struct fleet_symbolizer *names, struct wanted *wanted,
                    struct symbol_build *build)
{
    names->loaded += (build != NULL) - (wanted->build != NULL);
    symbol_build_free(wanted->build);
    wanted->build = build;
}

static void forget_idle(struct fleet_symbolizer *names)
{
    size_t kept = 0;
    uint64_t now_ns = clock_now_ns();
    vector_each (slot, &names->builds) {
        struct wanted *wanted = *slot;
        if (wanted->users || wanted->look || wanted->download ||
            now_ns < wanted->used_ns + IDLE_NS) {
            names->builds.items[kept++] = wanted;
            continue;
        }
        install(names, wanted, NULL);
        free(wanted);
    }
    names->builds.count = kept;
}

/* This and `download` are called with the lock, and let go of it for the slow part. */
static void look(struct fleet_symbolizer *names, struct wanted *wanted)
{
    bool has_room = wanted->build || names->loaded < LOADED_MAX;
    pthread_mutex_unlock(&names->lock);
    uint64_t start_ns = clock_now_ns();
    if (start_ns >= names->next_search_ns) {
        symbol_directories_search(names->directories);
        names->next_search_ns = start_ns + SEARCH_THRIFT * (clock_now_ns() - start_ns);
    }
    struct build_files files = symbol_directories_find(names->directories, wanted->id);
    struct symbol_build *build = NULL;
    if (has_room && files.stamp != wanted->stamp) {
        build = symbol_build_from_files(wanted->id, files);
        wanted->stamp = files.stamp;
    }
    pthread_mutex_lock(&names->lock);
    /* A stripped program in a directory does not displace what was downloaded. */
    if (build && (files.symbols || !wanted->build))
        install(names, wanted, build);
    else
        symbol_build_free(build);
    wanted->download |= names->downloads && has_room && strlen(wanted->id) != CONTENT_ID_DIGITS &&
                        !(wanted->build && wanted->build->names->sources) &&
                        start_ns >= wanted->download_tried_ns + DOWNLOAD_RETRY_NS;
    wanted->look = false;
}

static void download(struct fleet_symbolizer *names, struct wanted *wanted)
{
    pthread_mutex_unlock(&names->lock);
    struct symbol_build *build = symbol_build_download(wanted->id, &names->download_deadline_ns);
    pthread_mutex_lock(&names->lock);
    if (build)
        install(names, wanted, build);
    wanted->download_tried_ns = clock_now_ns();
    wanted->download = false;
}

static void *work(struct fleet_symbolizer *names, bool downloading)
{
    pthread_mutex_lock(&names->lock);
    while (!names->stopping) {
        struct wanted *next = NULL;
        vector_each (slot, &names->builds)
            if (!next && (downloading ? (*slot)->download : (*slot)->look))
                next = *slot;
        if (!next) {
            pthread_cond_wait(&names->changed, &names->lock);
            continue;
        }
        (downloading ? download : look)(names, next);
        pthread_cond_broadcast(&names->changed);
    }
    pthread_mutex_unlock(&names->lock);
    return NULL;
}

static void *run_searcher(void *names)
{
    return work(names, false);
}

static void *run_downloader(void *names)
{
    return work(names, true);
}

struct fleet_symbolizer *fleet_symbolizer_new(const char *const *directories,
                                              size_t directory_count, const char *debuginfod_urls,
                                              struct error *error)
{
    struct symbol_directories *searched =
        symbol_directories_new(directories, directory_count, error);
    if (!searched)
        return NULL;
    struct fleet_symbolizer *names = xcalloc(1, sizeof *names);
    names->directories = searched;
    names->download_deadline_ns = UINT64_MAX;
    names->downloads = debuginfod_urls && *debuginfod_urls;
    if (names->downloads) /* libdebuginfod can be told in no other way */
        setenv("DEBUGINFOD_URLS", debuginfod_urls, 1);
    pthread_mutex_init(&names->lock, NULL);
    pthread_cond_init(&names->changed, NULL);
    if (thread_start(&names->searcher, run_searcher, names) < 0 ||
        thread_start(&names->downloader, run_downloader, names) < 0)
        out_of_memory();
    return names;
}

void fleet_symbolizer_free(struct fleet_symbolizer *names)
{
    if (!names)
        return;
    names->download_deadline_ns = 0;
    pthread_mutex_lock(&names->lock);
    names->stopping = true;
    pthread_cond_broadcast(&names->changed);
    pthread_mutex_unlock(&names->lock);
    pthread_join(names->searcher, NULL);
    pthread_join(names->downloader, NULL);
    vector_each (slot, &names->builds) {
        symbol_build_free((*slot)->build);
        free(*slot);
    }
    vector_free(&names->builds);
    symbol_directories_free(names->directories);
    free(names);
}

/* NULL if there are too many. */
static struct wanted *want(struct fleet_symbolizer *names, const char *id)
{
    struct wanted *wanted = NULL;
    vector_each (slot, &names->builds)
        if (strcmp((*slot)->id, id) == 0)
            wanted = *slot;
    if (!wanted && names->builds.count < BUILDS_MAX) {
        wanted = xcalloc(1, sizeof *wanted);
        snprintf(wanted->id, sizeof wanted->id, "%s", id);
        vector_push(&names->builds, wanted);
    }
    if (wanted) {
        wanted->used_ns = clock_now_ns();
        wanted->users++;
        wanted->look = true;
    }
    return wanted;
}

/* A download that has failed before is tried again, and not waited for. */
static bool is_pending(const struct wanted *wanted)
{
    return wanted && (wanted->look || (wanted->download && !wanted->download_tried_ns));
}

static void apply(struct fleet_symbolizer *names, struct unnamed_frames *frames,
                  uint64_t deadline_ns, struct notes *notes)
{
    size_t count = MIN(frames->builds.count, (size_t)BUILDS_MAX);
    struct wanted **wanted = xcalloc(count + 1, sizeof(struct wanted *));
    uint64_t until_ns = MIN(deadline_ns, clock_now_ns() + WAIT_MAX_NS);
    struct timespec until = timespec_of(until_ns);
    pthread_mutex_lock(&names->lock);
    if (names->loaded > LOADED_MAX / 2 || names->builds.count > BUILDS_MAX / 2)
        forget_idle(names);
    for (size_t i = 0; i < count; i++)
        wanted[i] = want(names, frames->builds.items[i].id);
    pthread_cond_broadcast(&names->changed);
    for (size_t i = 0; i < count; i++) {
        while (is_pending(wanted[i]) &&
               pthread_cond_clockwait(&names->changed, &names->lock, CLOCK_MONOTONIC, &until) == 0)
            continue;
        if (!wanted[i])
            continue;
        frames->builds.items[i].pending = is_pending(wanted[i]);
        if (wanted[i]->build)
            vector_each (frame, &frames->builds.items[i].frames)
                symbol_build_name(wanted[i]->build, frames->table, *frame, notes);
        wanted[i]->users--;
    }
    pthread_mutex_unlock(&names->lock);
    free((void *)wanted);
}

void fleet_symbolizer_apply(struct fleet_symbolizer *names, struct stack_table *table,
                            uint64_t deadline_ns, struct notes *notes)
{
    struct unnamed_frames frames = unnamed_frames_find(table);
    if (names)
        apply(names, &frames, deadline_ns, notes);
    unnamed_frames_finish(&frames, notes);
}
