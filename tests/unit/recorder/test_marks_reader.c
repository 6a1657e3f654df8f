/* The reader, against logs that the test writes by hand on a clock of its own. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "recorder/marks/process_tree.h"
#include "recorder/marks/reader.h"

static int fd;
static char link_path[32];
static unsigned char *file;
static struct cst_log *header;
static struct error error;
static uint64_t time_ns;
static uint64_t writes_during_read;

struct tally {
    uint64_t received, lost, holes, first_id;
    struct marks_loss last_loss;
};

static struct cst_entry *append(uint32_t tid)
{
    uint64_t number = header->rings[0].head++;
    struct cst_entry *entry =
        (struct cst_entry *)(file + cst_ring_offset(0)) + number % cst_ring_capacity(0);
    *entry = (struct cst_entry){.time_ns = time_ns += 50,
                                .author = {.pid = 7, .tid = tid},
                                .kind = CST_REQUEST_BEGIN,
                                .data.id = {0, number}};
    return entry;
}

static void append_many(uint64_t count)
{
    while (count--)
        append(8);
}

static uint64_t fake_now_ns(void)
{
    return time_ns;
}

static void on_entry(const struct cst_entry *entry, void *context)
{
    struct tally *tally = context;
    cr_assert_leq(entry->time_ns, time_ns);
    cr_assert_eq(entry->data.name[CST_NAME_MAX], 0);
    if (!tally->received++)
        tally->first_id = entry->data.id[1];
    append_many(writes_during_read);
    writes_during_read = 0;
}

static void on_loss(const struct marks_loss *loss, void *context)
{
    struct tally *tally = context;
    cr_assert(loss->from_ns <= loss->until_ns && loss->until_ns <= time_ns);
    tally->lost += loss->count;
    tally->holes++;
    tally->last_loss = *loss;
}

static struct tally read_some(struct marks_reader *reader, uint64_t room)
{
    struct tally tally = {0};
    marks_reader_read(
        reader, &(struct marks_consumer){.entry = on_entry, .loss = on_loss, .context = &tally},
        room);
    return tally;
}

static struct tally read_all(struct marks_reader *reader)
{
    return read_some(reader, UINT64_MAX);
}

static struct marks_reader *attach(void)
{
    return marks_reader_open(link_path, ++time_ns, 0, fake_now_ns, &error);
}

static struct marks_reader *reader;

static void set_up(void)
{
    time_ns = NS_PER_S;
    fd = marks_log_create(time_ns, &error);
    snprintf(link_path, sizeof link_path, "/proc/self/fd/%d", fd);
    file = mmap(NULL, cst_ring_offset(1), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    cr_assert_neq(file, MAP_FAILED);
    header = (struct cst_log *)file;
    header->rings_used[0] = 1;
    reader = attach();
    cr_assert(reader, "%s", error.message);
}

static void tear_down(void)
{
    marks_reader_close(reader);
    close(fd);
}

TestSuite(marks, .init = set_up, .fini = tear_down);

Test(marks, entries_come_once_across_the_wrap)
{
    for (uint64_t round = 0; round < 5; round++) {
        append_many(700);
        struct tally tally = read_all(reader);
        cr_assert(tally.received == 700 && tally.holes == 0 && tally.first_id == round * 700);
    }
}

Test(marks, an_overwritten_interval_is_one_counted_hole)
{
    uint64_t last_read_ns = append(5)->time_ns;
    read_all(reader);
    append_many(5000);
    struct tally tally = read_all(reader);
    cr_assert(tally.received == 1023 && tally.lost == 5000 - 1023 && tally.holes == 1);
    cr_assert_eq(tally.first_id, 1 + tally.lost);
    cr_assert_eq(tally.last_loss.from_ns, last_read_ns);
    cr_assert(tally.last_loss.before.tid == 5 && tally.last_loss.after.tid == 8);
}

Test(marks, what_finds_no_room_is_a_counted_hole)
{
    append_many(700);
    struct tally tally = read_some(reader, 100);
    cr_assert(tally.received == 100 && tally.lost == 600 && tally.first_id == 600);
    append_many(5000);
    tally = read_some(reader, 0);
    cr_assert(tally.received == 0 && tally.lost == 5000 && tally.holes == 1);
    append_many(10);
    tally = read_some(reader, 10);
    cr_assert(tally.received == 10 && tally.holes == 0);
}

Test(marks, a_writer_that_laps_the_reader_in_mid_read)
{
    append_many(1000);
    writes_during_read = 3000;
    struct tally first = read_all(reader), second = read_all(reader);
    cr_assert_gt(first.lost, 0);
    cr_assert_eq(first.received + first.lost, 1000);
    cr_assert_eq(second.received + second.lost, 3000);
}

Test(marks, readers_have_their_own_cursors_and_the_last_turns_writers_off)
{
    append_many(10);
    struct marks_reader *late = attach();
    append_many(3);
    cr_assert_eq(read_all(late).received, 3);
    marks_reader_close(late);
    cr_assert_gt(header->check_ns, time_ns);
    cr_assert_eq(read_all(reader).received, 13);
    marks_reader_close(reader);
    cr_assert_lt(header->check_ns, time_ns);
    reader = attach();
}

Test(marks, nonsense_is_counted_and_does_not_spoil_its_neighbours)
{
    append(8)->time_ns = UINT64_MAX;
    append(8)->time_ns = 3;
    append(8)->kind = 99;
    append(0);
    append(8);
    struct tally tally = read_all(reader);
    cr_assert(tally.received == 1 && tally.lost == 4 && tally.last_loss.cause == MARKS_DAMAGED);
}

Test(marks, impossible_counters_are_not_believed)
{
    header->rings[0].head = header->dropped = UINT64_MAX / 2;
    header->rings_used[2] = UINT32_MAX;
    struct tally tally = read_all(reader);
    cr_assert(tally.received == 0 && tally.lost == 0 && tally.holes == 2);
}

Test(marks, marks_without_a_ring_are_counted)
{
    time_ns += 1000;
    header->dropped = 12;
    cr_assert_eq(read_all(reader).lost, 12);
    cr_assert_eq(read_all(reader).lost, 0);
}

Test(marks, random_damage_never_yields_an_implausible_entry)
{
    unsigned seed = 1;
    for (int round = 0; round < 300; round++) {
        append_many(100);
        file[(unsigned)rand_r(&seed) % 256] = (unsigned char)rand_r(&seed);
        for (int i = 0; i < 200; i++)
            file[cst_ring_offset(0) + (unsigned)rand_r(&seed) % 81920] =
                (unsigned char)rand_r(&seed);
        read_all(reader);
    }
}

Test(marks, a_newer_version_is_refused_by_name)
{
    header->version++;
    cr_assert_null(attach());
    cr_assert(strstr(error.message, "newer cst.h"));
}

Test(marks_process_tree, ended_processes_belong_by_their_ancestry)
{
    enum {
        GONE = 1 << 22 /* no process has such a pid */
    };
    struct process_tree process_tree = {0};
    process_tree_add(&process_tree, getpid());
    process_tree_exclude_others(&process_tree);
    cr_assert(process_tree_has(&process_tree, GONE, getpid(), 0));
    cr_assert(process_tree_has(&process_tree, GONE + 1, GONE, 0));
    cr_assert(process_tree_has(&process_tree, GONE + 2, getppid(), getpid()), "an orphan");
    cr_assert_not(process_tree_has(&process_tree, GONE + 3, getppid(), getppid()), "a sibling");
    process_tree_free(&process_tree);
}
