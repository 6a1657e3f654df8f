/* Reads a marks log: hands over each new entry once, and accounts for those that it cannot.
 *
 * Entries that come out are whole and plausible: a known kind, a terminated name, and a time
 * between the start of reading and now. They are in time order within a ring, not across rings.
 */
#pragma once

#include "base/memory.h"
#include "recorder/marks/log.h"

enum marks_loss_cause {
    MARKS_OVERWRITTEN, /* the writer came round before the reader did */
    MARKS_NO_RING,
    MARKS_DAMAGED, /* the count is 0 if not even that can be told */
    MARKS_PAUSED,  /* the writers thought that nobody watched, and did not count */
};

struct marks_loss {
    enum marks_loss_cause cause;
    uint64_t count;
    uint64_t from_ns, until_ns;
    /* Who wrote the entries on either side of the hole. All zeroes if unknown. */
    struct cst_author before, after;
};

struct marks_consumer {
    void (*entry)(const struct cst_entry *entry, void *context);
    void (*loss)(const struct marks_loss *loss, void *context);
    void *context;
    /* For writers in other time namespaces. The first, if set, gives an entry's time on the
     * reader's clock, or 0. The second is how far the slowest writer's clock is ahead of that. */
    uint64_t (*time_of)(const struct cst_entry *entry, uint64_t now_ns, void *context);
    int64_t least_lead_ns;
};

struct marks_cursor {
    uint64_t next;          /* the number of the next entry */
    uint64_t last_ns;       /* of the last entry read */
    uint64_t supplied;      /* the ring has pages for this many entries */
    struct marks_loss hole; /* open until an entry follows it, or the read ends */
};

struct marks_reader {
    struct marks_log log;
    uint64_t (*now_ns)(void);
    uint64_t since_ns, created_ns;
    uint64_t last_read_ns;
    uint64_t dropped, pauses; /* the log's counters, as last seen */
    VECTOR(struct marks_cursor) cursors[CST_RING_SIZES];
};

/* Reads the marks made from `since_ns` on. In a log older than that, reading begins with the next
 * mark. `lead_ns` is how far the clock of its creator is ahead. Fails like marks_log_open. */
struct marks_reader *marks_reader_open(const char *link_path, uint64_t since_ns, int64_t lead_ns,
                                       uint64_t (*now_ns)(void), struct error *error);
/* Takes all that is new, and returns how many marks that was, lost ones included. At most `room`
 * entries are handed over; the rest are lost, as if overwritten. */
uint64_t marks_reader_read(struct marks_reader *reader, const struct marks_consumer *consumer,
                           uint64_t room);
void marks_reader_close(struct marks_reader *reader);
