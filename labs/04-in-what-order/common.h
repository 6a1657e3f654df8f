/* What the store and the flood share: two files, and one way to write to them. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* Fixed, so that a filter can name them. */
enum {
    JOURNAL_FD = 20,
    DEBUG_FD = 21
};

/* The journal is a file in memory, to spare your disk. Debug lines go nowhere. */
static inline void open_files(void)
{
    int journal = memfd_create("journal", 0), debug = open("/dev/null", O_WRONLY);
    if (journal < 0 || debug < 0 || dup2(journal, JOURNAL_FD) < 0 || dup2(debug, DEBUG_FD) < 0)
        err(1, "cannot open the journal and the debug log");
    close(journal);
    close(debug);
}

/* Writes a byte at offset `number`, so that the tracepoint shows the number. Neither libc nor
 * cst.h calls pwritev, so every such event in a trace comes from here. */
static inline void write_numbered(int fd, long number)
{
    char byte = 'x';
    if (pwritev(fd, &(struct iovec){&byte, 1}, 1, number) < 0)
        err(1, "pwritev");
}
