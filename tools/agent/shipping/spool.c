#include "agent/shipping/spool.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/shipping/spool_files.h"

struct spool {
    char *path;
    int directory, ledger_fd;
    struct spool_files queue;
    uint64_t disk_bytes, limit_bytes, last_sequence, dropped;
    struct spool_ledger ledger;
    bool sum_on_disk;      /* the saved ledger has some of the sum */
    bool sum_waits;        /* for the server to take something */
    struct text held_body; /* of ledger.held; empty if it died with the last owner */
};

static bool has_sum(const struct spool_ledger *ledger)
{
    return ledger->sum.samples || ledger->sum.lost;
}

static void add_to_sum(struct spool_ledger *ledger, const struct spool_entry *entry)
{
    ledger->sum.samples += entry->samples;
    ledger->sum.lost += entry->lost;
    ledger->sum.start_wall_ns = entry->start_wall_ns;
    ledger->sum.end_wall_ns = entry->end_wall_ns;
}

/* Makes `ledger` the spool's, if it can be saved. */
static bool commit(struct spool *spool, struct spool_ledger *ledger)
{
    if (!spool_ledger_save(spool->ledger_fd, ledger))
        return false;
    spool->ledger = *ledger;
    spool->sum_on_disk = has_sum(ledger);
    return true;
}

static void give_key(struct spool *spool, struct spool_entry *entry)
{
    entry->sequence = ++spool->last_sequence;
    while (getrandom(entry->key, sizeof entry->key, 0) != sizeof entry->key)
        continue;
}

static bool same_key(const struct spool_entry *a, const struct spool_entry *b)
{
    return a->sequence && b->sequence && !memcmp(a->key, b->key, sizeof a->key);
}

static void forget_file(struct spool *spool, size_t index)
{
    struct spool_file *file = &spool->queue.files.items[index];
    spool->disk_bytes -= file->disk_bytes;
    memmove(file, file + 1, (--spool->queue.files.count - index) * sizeof *file);
}

/* The ledger goes first, and names the file: whoever finds both after a crash removes the file. */
static bool drop_file(struct spool *spool, size_t index, bool damaged)
{
    struct spool_ledger ledger = spool->ledger;
    if (ledger.removed.sequence &&
        (!spool_file_remove(spool->directory, &ledger.removed, false) || fsync(spool->directory)))
        return false;
    ledger.removed = spool->queue.files.items[index].entry;
    add_to_sum(&ledger, &ledger.removed);
    if (!commit(spool, &ledger))
        return false;
    spool_file_remove(spool->directory, &ledger.removed, damaged);
    forget_file(spool, index);
    return true;
}

static void note_sequence(struct spool *spool, const struct spool_entry *entry)
{
    if (entry->sequence > spool->last_sequence)
        spool->last_sequence = entry->sequence;
}

static void recover(struct spool *spool)
{
    spool->ledger_fd = spool_ledger_open(spool->directory, &spool->ledger);
    spool->sum_on_disk = has_sum(&spool->ledger);
    note_sequence(spool, &spool->ledger.receipt);
    note_sequence(spool, &spool->ledger.held);
    for (size_t i = spool->queue.files.count; i-- > 0;) {
        const struct spool_file *file = &spool->queue.files.items[i];
        note_sequence(spool, &file->entry);
        spool->disk_bytes += file->disk_bytes;
        if (same_key(&file->entry, &spool->ledger.removed)) {
            spool_file_remove(spool->directory, &file->entry, false);
            forget_file(spool, i);
        }
    }
}

struct spool *spool_open(const char *directory, uint64_t limit_bytes, struct error *error)
{
    int fd = spool_directory_claim(directory, error);
    if (fd < 0)
        return NULL;
    struct spool *spool = xcalloc(1, sizeof *spool);
    *spool = (struct spool){
        .path = xstrdup(directory), .directory = fd, .ledger_fd = -1, .limit_bytes = limit_bytes};
    if (spool_files_list(fd, &spool->queue, error) < 0) {
        spool_close(spool, false);
        return NULL;
    }
    recover(spool);
    return spool;
}

const char *spool_path(const struct spool *spool)
{
    return spool->path;
}

void spool_close(struct spool *spool, bool tidy)
{
    const struct spool_ledger *ledger = &spool->ledger;
    if (tidy && !spool->queue.files.count && !has_sum(ledger) && !ledger->receipt.sequence &&
        !ledger->held.sequence) {
        spool_ledger_remove(spool->directory);
        rmdir(spool->path);
    }
    if (spool->ledger_fd >= 0)
        close(spool->ledger_fd);
    close(spool->directory);
    vector_free(&spool->queue.files);
    text_free(&spool->held_body);
    free(spool->path);
    free(spool);
}

/* Drops the oldest files that cannot have been tried, but none in vain. */
static bool make_room(struct spool *spool, uint64_t bytes)
{
    uint64_t kept = spool->queue.files.count ? spool->queue.files.items[0].disk_bytes : 0;
    if (kept + bytes > spool->limit_bytes)
        return false;
    while (spool->disk_bytes + bytes > spool->limit_bytes) {
        if (!drop_file(spool, 1, false))
            return false;
        spool->dropped += spool->ledger.removed.samples;
    }
    return true;
}

/* A full disk is a time when profiles are wanted, so one upload at a time goes by way of memory. */
static void hold_or_drop(struct spool *spool, const struct spool_entry *entry,
                         const struct shipment *shipment)
{
    if (spool->ledger.held.sequence) {
        add_to_sum(&spool->ledger, entry);
        spool->dropped += entry->samples;
    } else {
        spool->ledger.held = *entry;
        text_add_bytes(&spool->held_body, shipment->body, shipment->body_size);
    }
    commit(spool, &spool->ledger);
}

int spool_put(struct spool *spool, const char *name, const struct shipment *shipment,
              struct error *error)
{
    struct spool_file file = {.entry = {.start_wall_ns = shipment->start_wall_ns,
                                        .end_wall_ns = shipment->end_wall_ns,
                                        .samples = shipment->samples,
                                        .lost = shipment->lost},
                              .disk_bytes = spool_file_disk_bytes(name, shipment->body_size)};
    give_key(spool, &file.entry);
    bool full = spool->disk_bytes + file.disk_bytes > spool->limit_bytes;
    if (!make_room(spool, file.disk_bytes) ||
        spool_file_write(spool->directory, &file.entry, name, shipment, error) < 0) {
        hold_or_drop(spool, &file.entry, shipment);
        if (!full)
            return -1;
    } else {
        vector_push(&spool->queue.files, file);
        spool->disk_bytes += file.disk_bytes;
    }
    return full ? error_set(error, ENOBUFS, "the spool is at its limit of %s",
                            bytes_text(spool->limit_bytes).text)
                : 0;
}

static void turn_sum_into_receipt(struct spool *spool)
{
    struct spool_ledger ledger = spool->ledger;
    if (!has_sum(&ledger) || ledger.receipt.sequence || spool->sum_waits)
        return;
    ledger.receipt = ledger.sum;
    ledger.sum = (struct spool_entry){0};
    give_key(spool, &ledger.receipt);
    /* Unsaved, it may be sent only if the next owner cannot find the same samples in the sum. */
    if (!commit(spool, &ledger) && !spool->sum_on_disk)
        spool->ledger = ledger;
}

static const struct spool_entry *older(const struct spool_entry *a, const struct spool_entry *b)
{
    return !b->sequence || (a->sequence && a->sequence < b->sequence) ? a : b;
}

bool spool_next(struct spool *spool, struct spool_item *item)
{
    turn_sum_into_receipt(spool);
    const struct spool_entry *entry = older(&spool->ledger.receipt, &spool->ledger.held);
    if (spool->queue.files.count)
        entry = older(entry, &spool->queue.files.items[0].entry);
    text_free(&item->name);
    text_free(&item->body);
    *item = (struct spool_item){.entry = *entry, .is_sum = entry == &spool->ledger.receipt};
    if (entry == &spool->ledger.held)
        text_add_bytes(&item->body, text_string(&spool->held_body), spool->held_body.length);
    else if (!item->is_sum)
        spool_file_read(spool->directory, item);
    return entry->sequence;
}

/* Takes it out of the ledger in memory, if that is where it is. */
static bool strike(struct spool *spool, const struct spool_item *item)
{
    if (item->is_sum) {
        spool->ledger.receipt = (struct spool_entry){0};
        return true;
    }
    if (!same_key(&item->entry, &spool->ledger.held))
        return false;
    spool->ledger.held = (struct spool_entry){0};
    text_free(&spool->held_body);
    return true;
}

/* If the disk fails here, the next owner sends the same key again, which does no harm. */
void spool_acknowledge(struct spool *spool, const struct spool_item *item)
{
    if (spool->sum_waits) {
        /* It may have been refused for its times, and these are good. */
        spool->ledger.sum.start_wall_ns = item->entry.start_wall_ns;
        spool->ledger.sum.end_wall_ns = item->entry.end_wall_ns;
        spool->sum_waits = false;
    }
    if (strike(spool, item)) {
        commit(spool, &spool->ledger);
    } else {
        spool_file_remove(spool->directory, &item->entry, item->damaged);
        forget_file(spool, 0);
    }
}

void spool_give_up(struct spool *spool, const struct spool_item *item)
{
    spool->sum_waits = true;
    if (strike(spool, item)) {
        add_to_sum(&spool->ledger, &item->entry);
        commit(spool, &spool->ledger);
    } else if (!drop_file(spool, 0, item->damaged)) {
        /* A file that will not go is left for the next owner to count. */
        if (spool_file_remove(spool->directory, &item->entry, item->damaged))
            add_to_sum(&spool->ledger, &item->entry);
        forget_file(spool, 0);
    }
}

uint64_t spool_dropped(const struct spool *spool)
{
    return spool->dropped + (spool->held_body.length ? spool->ledger.held.samples : 0);
}

uint64_t spool_waiting(const struct spool *spool)
{
    uint64_t samples = 0;
    vector_each (file, &spool->queue.files)
        samples += file->entry.samples;
    return samples;
}
