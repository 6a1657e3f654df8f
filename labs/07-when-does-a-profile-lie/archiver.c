/* The exercise of lab 7. Measure it before you read it.
 *
 *     lab-archiver [ROUNDS [TRUTH.json]]
 */
#include "work.h"

/* The moment that lies so many hundredths of the way from now to end_ns. */
static uint64_t part_way(uint64_t end_ns, uint64_t hundredths)
{
    uint64_t start_ns = thread_cpu_ns();
    return start_ns < end_ns ? start_ns + (end_ns - start_ns) * hundredths / 100 : end_ns;
}

static KEEP_APART void scan_directory(uint64_t end_ns)
{
    uint64_t turn_ns = part_way(end_ns, 50);
    while (thread_cpu_ns() < turn_ns)
        WORK(100000)
    while (thread_cpu_ns() < end_ns)
        checksum();
}

static KEEP_APART void pack_files(uint64_t end_ns)
{
    while (thread_cpu_ns() < end_ns)
        WORK(100000)
}

static KEEP_APART void seal_block(uint64_t end_ns)
{
    uint64_t turn_ns = part_way(end_ns, 35);
    while (thread_cpu_ns() < turn_ns)
        checksum();
    while (thread_cpu_ns() < end_ns)
        draw_random_bytes();
}

static KEEP_APART void write_index(uint64_t end_ns)
{
    while (thread_cpu_ns() < end_ns)
        WORK(100000)
}

int main(int argc, char **argv)
{
    struct step steps[] = {STEP(scan_directory, 2 * MS), STEP(pack_files, 5 * MS),
                           STEP(seal_block, 9 * MS), STEP(write_index, MS)};
    size_t count = sizeof steps / sizeof *steps;
    serve(steps, count, argc > 1 ? (uint64_t)number_argument(argv[1]) : 100, thread_cpu_ns);
    if (argc > 2)
        write_ledger(steps, count, open_truth(argv[2]));
    return 0;
}
