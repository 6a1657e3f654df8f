/* Touches fresh memory in the way that argv[1] names, argv[2] times:
 *
 *   a number N   one page in touch_one, then N - 1 in touch_rest
 *   kernel       one page, which read fills
 *   huge         one byte of a huge page; prints how many kB of those the kernel granted */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

static const size_t huge_bytes = 2 << 20;
static size_t page_bytes;

static char *map(size_t bytes, int advice)
{
    char *memory =
        mmap(NULL, bytes + huge_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    madvise(memory, bytes + huge_bytes, advice);
    return memory + -(uintptr_t)memory % huge_bytes;
}

KEEP_APART static void touch_one(volatile char *memory)
{
    *memory = 1;
}

KEEP_APART static void touch_rest(volatile char *memory, size_t pages)
{
    for (size_t page = 1; page < pages; page++)
        memory[page * page_bytes] = 1;
}

KEEP_APART static void touch_by_read(int file, char *memory)
{
    if (read(file, memory, 1) != 1)
        exit(1);
}

static void print_huge_kb(void)
{
    char line[256];
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "AnonHugePages:", 14) == 0)
            printf("%ld\n", strtol(line + 14, NULL, 10));
    if (file)
        fclose(file);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    page_bytes = (size_t)getpagesize();
    size_t pages = strtoul(argv[1], NULL, 10), times = strtoul(argv[2], NULL, 10);
    if (strcmp(argv[1], "huge") == 0) {
        char *memory = map(times * huge_bytes, MADV_HUGEPAGE);
        for (size_t i = 0; i < times; i++)
            touch_one(memory + i * huge_bytes);
        print_huge_kb();
    } else if (strcmp(argv[1], "kernel") == 0) {
        char *memory = map(times * page_bytes, MADV_NOHUGEPAGE);
        int file = open("/proc/self/exe", O_RDONLY);
        for (size_t i = 0; i < times && lseek(file, 0, SEEK_SET) == 0; i++)
            touch_by_read(file, memory + i * page_bytes);
    } else {
        char *memory = map(pages * page_bytes, MADV_NOHUGEPAGE);
        for (size_t i = 0; i < times; i++) {
            touch_one(memory);
            touch_rest(memory, pages);
            madvise(memory, pages * page_bytes, MADV_DONTNEED);
        }
    }
    return 0;
}
