/* A module that was sampled, and the file that holds its instructions.
 *
 * Samples are offsets. Laid over another build they would give a plausible listing that is wrong,
 * so a file is used only if it is shown to be the one that ran. */
#pragma once

#include "annotate/disasm/disassemble.h"
#include "fleet/symbolize/directories.h"
#include "stacks/symbols/names.h"

/* A place where samples found the program. Callers do not count. */
struct listing_leaf {
    uint64_t offset;
    frame_id frame;
    struct amount amount;
};

struct listing_file {
    struct stack_table *table;
    struct module module;
    VECTOR(struct listing_leaf) leaves; /* by offset */

    /* Set by listing_file_open. */
    bool tried;
    struct error failure; /* if it was tried, and `names` is NULL */
    char *path;
    struct binary binary;
    struct names *names;
    struct symbols aliases; /* every name of every function, unsorted */
    enum architecture architecture;
    struct disassembler *disassembler;

    /* For jump_tables.h, once it needs them: the addresses that the code takes, in order. */
    VECTOR(uint64_t) taken_addresses;
};

/* Looks among `options->binaries`, which `directories` has searched, and then at the recorded path.
 */
int listing_file_open(struct listing_file *file, const struct listing_options *options,
                      const struct symbol_directories *directories, struct error *error);
/* Says what is unsure or missing in listings from an open file. */
void listing_file_add_notes(const struct listing_file *file, struct notes *notes);
/* Who could write the open file or its debug files: root, one other user, or "nobody" for several.
 */
uid_t listing_file_author(const struct listing_file *file);
void listing_file_close(struct listing_file *file);

/* The code from `start` to `end`, which the caller frees; NULL if the file does not hold it. */
uint8_t *listing_file_read(const struct listing_file *file, uint64_t start, uint64_t end,
                           uint64_t *offset);
