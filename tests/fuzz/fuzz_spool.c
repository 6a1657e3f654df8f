/* A spool whose files are damaged between its owners. The input is a list of steps, of four bytes
 * each. Every sample that went in must come out once, in its upload or on a receipt. */
#include <dirent.h>
#include <fcntl.h>

#include "agent/shipping/spool.h"
#include "fuzz.h"

enum action {
    ACTION_PUT,
    ACTION_ACKNOWLEDGE,
    ACTION_GIVE_UP,
    ACTION_REOPEN,
    ACTION_OVERWRITE, /* a byte of a file */
    ACTION_CUT,       /* a file short */
    ACTION_COUNT
};

struct step {
    uint8_t action, which, where, byte;
};

enum {
    STEPS_MAX = 24,
    LIMIT_BYTES = 4 * 4096
};

static const char BODY[UINT8_MAX + 1] = "stands for a profile";

struct trial {
    char directory[32];
    struct spool *spool;
    uint64_t put, acknowledged;
    bool ledger_damaged; /* then counts are lost with it */
};

static void reopen(struct trial *trial)
{
    struct error error;
    if (trial->spool)
        spool_close(trial->spool, false);
    trial->spool = spool_open(trial->directory, LIMIT_BYTES, &error);
    MUST_HOLD(trial->spool);
}

static void put(struct trial *trial, uint8_t samples)
{
    struct error error;
    struct shipment shipment = {.samples = samples, .body = BODY, .body_size = samples + 1};
    spool_put(trial->spool, "name", &shipment, &error);
    trial->put += samples;
}

static bool send_next(struct trial *trial, bool acknowledged)
{
    struct spool_item item = {0};
    bool found = spool_next(trial->spool, &item);
    MUST_HOLD(!item.body.length || (item.body.length == item.entry.samples + 1 &&
                                    memcmp(item.body.bytes, BODY, item.body.length) == 0));
    if (found) {
        trial->acknowledged += acknowledged ? item.entry.samples : 0;
        (acknowledged ? spool_acknowledge : spool_give_up)(trial->spool, &item);
    }
    text_free(&item.name);
    text_free(&item.body);
    return found;
}

static int is_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Without a step, it removes them all. */
static void damage_files(struct trial *trial, const struct step *step)
{
    struct dirent **names;
    int count = scandir(trial->directory, &names, is_file, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = xasprintf("%s/%s", trial->directory, names[i]->d_name);
        if (!step) {
            MUST_HOLD(unlink(path) == 0);
        } else if (i == step->which % count) {
            trial->ledger_damaged |= strstr(names[i]->d_name, "ledger") != NULL;
            int fd = open(path, O_WRONLY);
            MUST_HOLD(step->action % ACTION_COUNT == ACTION_CUT
                          ? ftruncate(fd, step->where) == 0
                          : pwrite(fd, &step->byte, 1, step->where) == 1);
            close(fd);
        }
        free(path);
        free(names[i]);
    }
    free(names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trial trial = {.directory = "/dev/shm/fuzz-spool-XXXXXX"}; /* where syncing is free */
    MUST_HOLD(mkdtemp(trial.directory));
    reopen(&trial);
    const struct step *steps = (const void *)data;
    for (size_t i = 0; i < size / sizeof *steps && i < STEPS_MAX; i++) {
        enum action action = steps[i].action % ACTION_COUNT;
        if (action == ACTION_PUT)
            put(&trial, steps[i].byte);
        else if (action == ACTION_ACKNOWLEDGE || action == ACTION_GIVE_UP)
            send_next(&trial, action == ACTION_ACKNOWLEDGE);
        else if (action == ACTION_REOPEN)
            reopen(&trial);
        else
            damage_files(&trial, &steps[i]);
    }
    reopen(&trial);
    for (int sent = 0; send_next(&trial, true); sent++)
        MUST_HOLD(sent < STEPS_MAX);
    spool_close(trial.spool, false);
    damage_files(&trial, NULL);
    MUST_HOLD(rmdir(trial.directory) == 0);
    MUST_HOLD(trial.acknowledged == trial.put || trial.ledger_damaged);
    return 0;
}
