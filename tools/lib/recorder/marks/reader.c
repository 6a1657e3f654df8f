/* The reader's half of the ring protocol.
 *
 * A writer never waits, so an entry can be overwritten while it is being read. The reader copies a
 * batch, looks at the head again, and discards what the writer may have reached by then. It copies
 * with pread, because touching a hole in a mapping would allocate it.
 */
#include "recorder/marks/reader.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BATCH_ENTRIES = 512,
    SUPPLY_STEP = 4096, /* entries: whole pages of any size */
    SUPPLY_READS_AHEAD = 32,
    SUPPLY_MAX = 1 << 19, /* entries in one read: 40 MiB */
    PID_LIMIT = 1 << 22
};

/* One pass over one ring. */
struct pass {
    struct marks_reader *reader;
    const struct marks_consumer *consumer;
    struct marks_cursor *cursor;
    uint32_t ring;
    uint64_t capacity;
    uint64_t *room; /* how many more entries the consumer can take */
};

static uint64_t load(const uint64_t *shared)
{
    return __atomic_load_n(shared, __ATOMIC_ACQUIRE);
}

static uint32_t rings_used(const struct marks_reader *reader, uint32_t size)
{
    uint32_t used = __atomic_load_n(&reader->log.header->rings_used[size], __ATOMIC_ACQUIRE);
    return MIN(used, cst_first_ring(size + 1) - cst_first_ring(size));
}

static void skip_the_past(struct marks_reader *reader)
{
    const struct cst_log *header = reader->log.header;
    reader->dropped = load(&header->dropped);
    reader->pauses = load(&header->pauses);
    for (uint32_t size = 0; size < CST_RING_SIZES; size++)
        for (uint32_t i = 0, used = rings_used(reader, size); i < used; i++)
            vector_at(&reader->cursors[size], i)->next =
                load(&header->rings[cst_first_ring(size) + i].head);
}

struct marks_reader *marks_reader_open(const char *link_path, uint64_t since_ns, int64_t lead_ns,
                                       uint64_t (*now_ns)(void), struct error *error)
{
    struct marks_reader *reader = xcalloc(1, sizeof *reader);
    if (marks_log_open(&reader->log, link_path, error) < 0) {
        free(reader);
        return NULL;
    }
    reader->now_ns = now_ns;
    reader->since_ns = reader->last_read_ns = since_ns;
    int64_t created_ns = (int64_t)(load(&reader->log.header->created_ns) - (uint64_t)lead_ns);
    reader->created_ns = (uint64_t)MAX(created_ns, 1);
    if (reader->created_ns < since_ns)
        skip_the_past(reader);
    marks_log_watch(&reader->log, now_ns() + (uint64_t)lead_ns);
    return reader;
}

void marks_reader_close(struct marks_reader *reader)
{
    marks_log_close(&reader->log);
    for (uint32_t size = 0; size < CST_RING_SIZES; size++)
        vector_free(&reader->cursors[size]);
    free(reader);
}

/* No mark takes under a nanosecond. A counter that went back looks like a huge step too. */
static bool is_possible_step(const struct marks_reader *reader, uint64_t step)
{
    return step <= reader->now_ns() - reader->last_read_ns;
}

static void report_log_loss(const struct marks_reader *reader,
                            const struct marks_consumer *consumer, enum marks_loss_cause cause,
                            uint64_t count)
{
    struct marks_loss loss = {.cause = cause,
                              .count = count,
                              .from_ns = reader->last_read_ns,
                              .until_ns = reader->now_ns()};
    consumer->loss(&loss, consumer->context);
}

static void skip(struct marks_cursor *cursor, uint64_t count, enum marks_loss_cause cause)
{
    if (!cursor->hole.count || cause == MARKS_DAMAGED)
        cursor->hole.cause = cause;
    cursor->hole.count += count;
    cursor->next += count;
}

static void close_hole(const struct pass *pass, uint64_t until_ns, struct cst_author after)
{
    struct marks_loss *hole = &pass->cursor->hole;
    if (!hole->count)
        return;
    hole->from_ns = pass->cursor->last_ns ? pass->cursor->last_ns : pass->reader->last_read_ns;
    hole->until_ns = MAX(until_ns, hole->from_ns);
    hole->after = after;
    pass->consumer->loss(hole, pass->consumer->context);
    hole->count = 0;
}

static bool is_well_formed(const struct cst_entry *entry)
{
    return entry->kind >= CST_POINT && entry->kind <= CST_REQUEST_END &&
           entry->author.pid - 1 < PID_LIMIT && entry->author.tid - 1 < PID_LIMIT;
}

static bool is_plausible(const struct pass *pass, uint64_t time_ns, uint64_t now_ns)
{
    uint64_t earliest_ns = MIN(pass->reader->created_ns, pass->reader->since_ns);
    return time_ns >= MAX(earliest_ns, pass->cursor->last_ns) && time_ns <= now_ns;
}

static bool take_entry(const struct pass *pass, struct cst_entry *entry, uint64_t now_ns)
{
    struct marks_cursor *cursor = pass->cursor;
    bool well_formed = is_well_formed(entry);
    if (well_formed && pass->consumer->time_of)
        entry->time_ns = pass->consumer->time_of(entry, now_ns, pass->consumer->context);
    if (!well_formed || !is_plausible(pass, entry->time_ns, now_ns)) {
        skip(cursor, 1, MARKS_DAMAGED);
        return false;
    }
    cursor->next++;
    if (entry->time_ns < pass->reader->since_ns) /* under way when the reader came */
        return true;
    close_hole(pass, entry->time_ns, entry->author);
    cursor->last_ns = entry->time_ns;
    cursor->hole.before = entry->author;
    entry->data.name[CST_NAME_MAX] = '\0';
    pass->consumer->entry(entry, pass->consumer->context);
    return true;
}

/* The oldest entry that is surely whole. The writer may be in the middle of entry `head`. */
static uint64_t oldest_intact(const struct pass *pass)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* the copy comes before this look at the head */
    uint64_t head = load(&pass->reader->log.header->rings[pass->ring].head);
    return head < pass->capacity ? 0 : head - pass->capacity + 1;
}

static void skip_overwritten(const struct pass *pass, uint64_t end)
{
    uint64_t oldest = oldest_intact(pass);
    if (oldest > pass->cursor->next)
        skip(pass->cursor, MIN(oldest, end) - pass->cursor->next, MARKS_OVERWRITTEN);
}

/* Left in the ring for later, they would come out of time order. */
static void skip_excess(const struct pass *pass, uint64_t end)
{
    uint64_t waiting = end - pass->cursor->next, taken = MIN(waiting, *pass->room);
    if (taken < waiting)
        skip(pass->cursor, waiting - taken, MARKS_OVERWRITTEN);
    *pass->room -= taken;
}

/* Returns false if the batch held nothing but nonsense. */
static bool read_batch(const struct pass *pass, uint64_t end)
{
    struct cst_entry batch[BATCH_ENTRIES];
    struct marks_cursor *cursor = pass->cursor;
    uint64_t first = cursor->next, slot = first % pass->capacity;
    uint64_t count = MIN(MIN(end - first, pass->capacity - slot), BATCH_ENTRIES);
    off_t offset = (off_t)(cst_ring_offset(pass->ring) + slot * sizeof *batch);
    ssize_t bytes = (ssize_t)(count * sizeof *batch);
    if (pread(pass->reader->log.fd, batch, (size_t)bytes, offset) != bytes)
        return false;
    skip_overwritten(pass, first + count);

    uint64_t now_ns = pass->reader->now_ns();
    bool made_sense = count < BATCH_ENTRIES || cursor->next > first;
    while (cursor->next < first + count)
        made_sense |= take_entry(pass, &batch[cursor->next - first], now_ns);
    return made_sense;
}

/* On a ring's first lap, new pages cost a writer more than its marks do. So they are fetched here,
 * as far ahead as it will get in the next reads if it keeps its pace. */
static void supply_pages(const struct pass *pass, uint64_t head, uint64_t new_entries)
{
    uint64_t ahead = MIN(new_entries * SUPPLY_READS_AHEAD, SUPPLY_MAX);
    uint64_t from = MAX(pass->cursor->supplied, roundup(head, SUPPLY_STEP));
    uint64_t to = MIN(roundup(head + ahead, SUPPLY_STEP), pass->capacity);
    if (head >= pass->capacity || from >= to)
        return;
    marks_log_supply(&pass->reader->log,
                     cst_ring_offset(pass->ring) + from * sizeof(struct cst_entry),
                     (to - from) * sizeof(struct cst_entry));
    pass->cursor->supplied = to;
}

/* Stops at the head as it was on arrival, so a fast writer cannot keep the reader here. */
static uint64_t read_ring(const struct pass *pass)
{
    struct marks_cursor *cursor = pass->cursor;
    uint64_t end = load(&pass->reader->log.header->rings[pass->ring].head);
    uint64_t count = end - cursor->next;
    if (count == 0)
        return 0;
    if (end < cursor->next || !is_possible_step(pass->reader, count)) {
        report_log_loss(pass->reader, pass->consumer, MARKS_DAMAGED, 0);
        cursor->next = end;
        return 0;
    }
    supply_pages(pass, end, count);
    skip_overwritten(pass, end);
    for (skip_excess(pass, end); cursor->next < end; skip_overwritten(pass, end))
        if (!read_batch(pass, end))
            skip(cursor, end - cursor->next, MARKS_DAMAGED);
    close_hole(pass, pass->reader->now_ns(), (struct cst_author){0});
    return count;
}

static uint64_t read_counters(struct marks_reader *reader, const struct marks_consumer *consumer)
{
    uint64_t pauses = load(&reader->log.header->pauses);
    if (pauses != reader->pauses)
        report_log_loss(reader, consumer, MARKS_PAUSED, 0);
    reader->pauses = pauses;

    uint64_t dropped = load(&reader->log.header->dropped) - reader->dropped;
    reader->dropped += dropped;
    if (dropped && !is_possible_step(reader, dropped)) {
        report_log_loss(reader, consumer, MARKS_DAMAGED, 0);
        return 0;
    }
    if (dropped)
        report_log_loss(reader, consumer, MARKS_NO_RING, dropped);
    return dropped;
}

uint64_t marks_reader_read(struct marks_reader *reader, const struct marks_consumer *consumer,
                           uint64_t room)
{
    uint64_t start_ns = reader->now_ns();
    marks_log_watch(&reader->log, start_ns + (uint64_t)consumer->least_lead_ns);
    uint64_t count = read_counters(reader, consumer);
    for (uint32_t size = 0; size < CST_RING_SIZES; size++) {
        for (uint32_t i = 0, used = rings_used(reader, size); i < used; i++) {
            struct pass pass = {reader,
                                consumer,
                                vector_at(&reader->cursors[size], i),
                                cst_first_ring(size) + i,
                                cst_ring_capacity(size),
                                &room};
            count += read_ring(&pass);
        }
    }
    reader->last_read_ns = start_ns;
    return count;
}
