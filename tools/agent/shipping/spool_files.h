/* What a spool keeps on disk: a file for each upload, and the ledger.
 *
 * An upload's entry is its file's name, so that a file whose content is damaged or cut short can
 * still be accounted for. Files with other names are never touched. */
#pragma once

#include "agent/shipping/spool.h"
#include "base/memory.h"

struct spool_file {
    struct spool_entry entry;
    uint64_t disk_bytes;
};

struct spool_files {
    VECTOR(struct spool_file) files; /* oldest first */
};

/* What has no file. It is rewritten in place, so it still works when the disk is full. */
struct spool_ledger {
    uint64_t generation;
    struct spool_entry sum; /* dropped, and not yet sent. Has no key, and its last part's times */
    struct spool_entry receipt; /* an earlier sum, which may have been tried */
    struct spool_entry held;    /* an upload whose body is only in memory */
    struct spool_entry removed; /* the last file added to the sum, in case it is still there */
};

/* A descriptor of the directory, which holds the lock until it is closed. */
int spool_directory_claim(const char *directory, struct error *error);

int spool_files_list(int directory, struct spool_files *list, struct error *error);
uint64_t spool_file_disk_bytes(const char *name, size_t body_size);
/* Leaves no file if it fails. */
int spool_file_write(int directory, const struct spool_entry *entry, const char *name,
                     const struct shipment *shipment, struct error *error);
/* Fills in the name and the body, or else sets `damaged`. */
void spool_file_read(int directory, struct spool_item *item);
/* A damaged file is kept under the name "damaged", in place of the last such. */
bool spool_file_remove(int directory, const struct spool_entry *entry, bool damaged);

/* Returns its descriptor, or -1 if there is no ledger and none can be made. */
int spool_ledger_open(int directory, struct spool_ledger *ledger);
/* All of it or nothing, also at a loss of power. */
bool spool_ledger_save(int fd, struct spool_ledger *ledger);
void spool_ledger_remove(int directory);
