#include "agent/shipping/spool_files.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The formats' version is in the names, so that another version's files are simply foreign. */
#define UPLOAD_PREFIX "v1-"
#define LEDGER_NAME "v1-ledger"

enum {
    BLOCK_BYTES = 4096,
    FILE_BYTES_MAX = 1 << 30,
    OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
};

struct file_name {
    char text[160];
};

static struct file_name name_of(const struct spool_entry *entry)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text,
             UPLOAD_PREFIX "%010" PRIu64 "-%016" PRIx64 "%016" PRIx64 "-%" PRIu64 "-%" PRIu64
                           "-%" PRIu64 "-%" PRIu64,
             entry->sequence, entry->key[0], entry->key[1], entry->start_wall_ns,
             entry->end_wall_ns, entry->samples, entry->lost);
    return name;
}

static bool parse_name(const char *name, struct spool_entry *entry)
{
    /* NOLINTNEXTLINE(cert-err34-c): a number out of range fails the comparison below */
    int fields = sscanf(name,
                        UPLOAD_PREFIX "%" SCNu64 "-%16" SCNx64 "%16" SCNx64 "-%" SCNu64 "-%" SCNu64
                                      "-%" SCNu64 "-%" SCNu64,
                        &entry->sequence, &entry->key[0], &entry->key[1], &entry->start_wall_ns,
                        &entry->end_wall_ns, &entry->samples, &entry->lost);
    return fields == 7 && entry->sequence && entry->sequence <= INT64_MAX &&
           !strcmp(name, name_of(entry).text);
}

static uint64_t whole_blocks(uint64_t bytes)
{
    return (bytes / BLOCK_BYTES + 1) * BLOCK_BYTES;
}

static int by_sequence(const void *a, const void *b)
{
    const struct spool_file *first = a, *second = b;
    return COMPARE(first->entry.sequence, second->entry.sequence);
}

int spool_files_list(int directory, struct spool_files *list, struct error *error)
{
    struct dirent **names;
    int count = scandirat(directory, ".", &names, NULL, NULL);
    if (count < 0)
        return error_errno(error, "cannot list the spool");
    for (int i = 0; i < count; i++) {
        struct spool_entry entry;
        struct stat status;
        if (parse_name(names[i]->d_name, &entry) &&
            !fstatat(directory, names[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
            S_ISREG(status.st_mode) && status.st_uid == geteuid())
            vector_push(&list->files, (struct spool_file){entry, whole_blocks(status.st_size)});
        free(names[i]);
    }
    free(names);
    vector_sort(&list->files, by_sequence);
    return 0;
}

/* A write beyond RLIMIT_FSIZE would end the process with SIGXFSZ, so none is tried. */
static bool write_at(int fd, const void *bytes, size_t size, size_t offset)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && offset + size > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? written : 0;
    }
    return true;
}

/* A file is the name, a NUL, the body, and a hash of all that. The hash's seed ties it to its key.
 */
static uint64_t seal_of(const struct spool_entry *entry, const char *bytes, size_t size)
{
    return htole64(XXH64(bytes, size, entry->key[0]));
}

uint64_t spool_file_disk_bytes(const char *name, size_t body_size)
{
    return whole_blocks(strlen(name) + 1 + body_size + sizeof(uint64_t));
}

/* There is no fsync: the page cache outlives SIGKILL, and most files are gone within milliseconds.
 */
int spool_file_write(int directory, const struct spool_entry *entry, const char *name,
                     const struct shipment *shipment, struct error *error)
{
    int fd = openat(directory, name_of(entry).text, O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);
    if (fd < 0)
        return error_errno(error, "cannot write to the spool");
    struct text content = {0};
    text_add_bytes(&content, name, strlen(name) + 1);
    text_add_bytes(&content, shipment->body, shipment->body_size);
    uint64_t seal = seal_of(entry, content.bytes, content.length);
    text_add_bytes(&content, &seal, sizeof seal);
    int result = 0;
    if (!write_at(fd, content.bytes, content.length, 0)) {
        result = error_errno(error, "cannot write to the spool");
        spool_file_remove(directory, entry, false);
    }
    close(fd);
    text_free(&content);
    return result;
}

static bool take_apart(const char *bytes, size_t size, struct spool_item *item)
{
    size -= sizeof(uint64_t);
    uint64_t seal = seal_of(&item->entry, bytes, size);
    const char *name_end = memchr(bytes, '\0', size);
    if (!name_end || memcmp(bytes + size, &seal, sizeof seal) != 0)
        return false;
    text_add(&item->name, bytes);
    text_add_bytes(&item->body, name_end + 1, bytes + size - (name_end + 1));
    return true;
}

void spool_file_read(int directory, struct spool_item *item)
{
    item->damaged = true;
    int fd = openat(directory, name_of(&item->entry).text, O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return;
    struct stat status;
    if (!fstat(fd, &status) && status.st_size > (off_t)sizeof(uint64_t) &&
        status.st_size < FILE_BYTES_MAX) {
        char *bytes = xmalloc(status.st_size);
        item->damaged = read(fd, bytes, status.st_size) != status.st_size ||
                        !take_apart(bytes, status.st_size, item);
        free(bytes);
    }
    close(fd);
}

bool spool_file_remove(int directory, const struct spool_entry *entry, bool damaged)
{
    if (damaged && !renameat(directory, name_of(entry).text, directory, "damaged"))
        return true;
    return !unlinkat(directory, name_of(entry).text, 0) || errno == ENOENT;
}

/* The ledger has two slots, written in turn. A torn write spoils one, and leaves the other. */
struct ledger_slot {
    struct spool_ledger ledger;
    uint64_t hash;
};

static uint64_t ledger_hash(const struct spool_ledger *ledger)
{
    return XXH64(ledger, sizeof *ledger, 0);
}

int spool_ledger_open(int directory, struct spool_ledger *ledger)
{
    int fd = openat(directory, LEDGER_NAME, O_RDWR | O_CREAT | OPEN_FLAGS, 0600);
    if (fd < 0)
        return -1;
    struct ledger_slot slots[2] = {0};
    ssize_t size = pread(fd, slots, sizeof slots, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(slots); i++)
        if (slots[i].hash == ledger_hash(&slots[i].ledger) &&
            slots[i].ledger.generation > ledger->generation)
            *ledger = slots[i].ledger;
    /* Takes its room now, while there is some. If there is none, saving will try again. */
    if (size < (ssize_t)sizeof slots)
        write_at(fd, slots, sizeof slots, 0);
    return fd;
}

bool spool_ledger_save(int fd, struct spool_ledger *ledger)
{
    struct ledger_slot slot = {.ledger = *ledger};
    slot.ledger.generation++;
    slot.hash = ledger_hash(&slot.ledger);
    if (!write_at(fd, &slot, sizeof slot, slot.ledger.generation % 2 * sizeof slot))
        return false;
    /* Even if this fails, it is what the next owner will read. */
    fdatasync(fd);
    ledger->generation++;
    return true;
}

void spool_ledger_remove(int directory)
{
    unlinkat(directory, LEDGER_NAME, 0);
}
