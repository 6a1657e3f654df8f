/* A marks log whose program writes anything anywhere, between the reader's visits. The input is a
 * list of steps: a byte that says which, and its operands. */
#include "base/clock.h"
#include "input.h"
#include "recorder/marks/reader.h"

enum step {
    STEP_APPEND,    /* an entry, as cst.h would, but with any content */
    STEP_MOVE_HEAD, /* of a ring */
    STEP_SCRIBBLE,  /* on a word of the header */
    STEP_READ,      /* the first of these opens the log */
    STEP_COUNT
};

enum {
    STEPS_MAX = 64
};

static uint64_t time_ns;

static uint64_t now_ns(void)
{
    return time_ns;
}

struct tally {
    uint64_t since_ns, entries, lost;
};

static void check_entry(const struct cst_entry *entry, void *context)
{
    struct tally *tally = context;
    MUST_HOLD(entry->kind >= CST_POINT && entry->kind <= CST_REQUEST_END);
    MUST_HOLD(entry->time_ns >= tally->since_ns && entry->time_ns <= time_ns);
    MUST_HOLD((int32_t)entry->author.pid > 0 && (int32_t)entry->author.tid > 0);
    MUST_HOLD(memchr(entry->data.name, '\0', sizeof entry->data.name));
    tally->entries++;
}

static void check_loss(const struct marks_loss *loss, void *context)
{
    struct tally *tally = context;
    MUST_HOLD(loss->from_ns <= loss->until_ns && loss->until_ns <= time_ns);
    MUST_HOLD(!__builtin_add_overflow(tally->lost, loss->count, &tally->lost));
}

/* Every mark is handed over or reported lost, except one made before the reader came. */
static void check_read(struct marks_reader *reader, uint64_t room)
{
    struct tally tally = {.since_ns = reader->since_ns};
    struct marks_consumer consumer = {.entry = check_entry, .loss = check_loss, .context = &tally};
    uint64_t count = marks_reader_read(reader, &consumer, room);
    MUST_HOLD(tally.entries <= room && tally.entries + tally.lost <= count);
    MUST_HOLD(tally.entries + tally.lost == count || reader->created_ns < reader->since_ns);
}

/* One of the first two rings of a size, which is then in use. */
static uint32_t take_ring(struct input *in, struct cst_log *header, uint64_t *capacity)
{
    uint32_t choice = (uint32_t)take_number(in, 1), size = choice / 2 % CST_RING_SIZES;
    header->rings_used[size] = MAX(header->rings_used[size], 2);
    *capacity = cst_ring_capacity(size);
    return cst_first_ring(size) + choice % 2;
}

static void write_step(enum step step, struct input *in, int fd, struct cst_log *header)
{
    if (step == STEP_SCRIBBLE) {
        size_t word = take_number(in, 1) % (offsetof(struct cst_log, rings) / 8);
        take_into(in, (char *)header + word * 8, 8);
        return;
    }
    uint64_t capacity;
    uint32_t ring = take_ring(in, header, &capacity);
    if (step == STEP_MOVE_HEAD) {
        header->rings[ring].head += take_number(in, 8);
        return;
    }
    struct cst_entry entry;
    take_into(in, &entry, sizeof entry);
    entry.time_ns += time_ns;
    uint64_t offset = cst_ring_offset(ring) + header->rings[ring].head++ % capacity * sizeof entry;
    MUST_HOLD(pwrite(fd, &entry, sizeof entry, (off_t)offset) == sizeof entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    time_ns = NS_PER_S;
    int fd = marks_log_create(time_ns, &error);
    struct cst_log *header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    MUST_HOLD(header != MAP_FAILED);
    char *path = xasprintf("/proc/self/fd/%d", fd);

    struct marks_reader *reader = NULL;
    struct input in = {data, size};
    for (int steps = 0; in.left && steps < STEPS_MAX; steps++) {
        enum step step = take_number(&in, 1) % STEP_COUNT;
        if (step != STEP_READ) {
            write_step(step, &in, fd, header);
            continue;
        }
        reader = reader ?: marks_reader_open(path, NS_PER_S, 0, now_ns, &error);
        time_ns += take_number(&in, 1) * 8;
        if (reader)
            check_read(reader, take_number(&in, 2));
    }
    if (reader)
        marks_reader_close(reader);
    free(path);
    munmap(header, sizeof *header);
    close(fd);
    return 0;
}
