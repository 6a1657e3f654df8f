// Every request maps and touches a new buffer of SIZE pages.
#include "sizes.h"

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
#if FAULTY
    size_t pages = SIZE;
#else
    size_t pages = 1;
#endif
    char *buffer =
        mmap(NULL, pages * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(buffer != MAP_FAILED);
    madvise(buffer, pages * PAGE_BYTES, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        buffer[i * PAGE_BYTES] = 1;
    munmap(buffer, pages * PAGE_BYTES);
}
