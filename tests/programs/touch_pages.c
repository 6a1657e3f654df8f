/* Writes to argv[1] fresh pages, each of which takes one page fault. With argv[2], it then sleeps
 * that many times, and each sleep takes a context switch. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: touch_pages PAGES [SLEEPS]\n", stderr);
        return 2;
    }
    size_t pages = strtoul(argv[1], NULL, 10), page_size = (size_t)getpagesize();
    size_t size = (pages + 1) * page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("mmap");
        return 1;
    }
    /* One fault on a huge page would bring in hundreds. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < pages; page++)
        ((volatile char *)memory)[page * page_size] = 1;

    for (long sleeps = argc > 2 ? strtol(argv[2], NULL, 10) : 0; sleeps > 0; sleeps--)
        usleep(500);
    return 0;
}
