/* Memory that takes exactly one fault for each page, when that page is first written. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "labkit/workload.h"

static inline size_t pages_bytes(uint64_t pages)
{
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}

/* Ends the program if there is no room. */
static inline char *pages_map(uint64_t pages)
{
    size_t bytes = pages_bytes(pages ? pages : 1);
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        fprintf(stderr, "%s: cannot map %zu bytes: %s\n", program_invocation_short_name, bytes,
                strerror(errno));
        exit(1);
    }
    /* A huge page would serve hundreds of pages with one fault. */
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return memory;
}

static inline void pages_write(volatile char *memory, uint64_t pages)
{
    size_t page_bytes = pages_bytes(1);
    for (uint64_t page = 0; page < pages; page++)
        memory[page * page_bytes] = 1;
}

/* Hands the pages back to the kernel, so that the next write to each faults again. */
static inline void pages_forget(char *memory, uint64_t pages)
{
    madvise(memory, pages_bytes(pages), MADV_DONTNEED);
}
