// An arena of SIZE pages is given back to the kernel after each use.
#include "sizes.h"

static char *name_arena;

OWN void name_setup(void)
{
    name_arena =
        mmap(NULL, SIZE * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(name_arena != MAP_FAILED);
    madvise(name_arena, SIZE * PAGE_BYTES, MADV_NOHUGEPAGE);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    for (int i = 0; i < SIZE; i++)
        name_arena[i * PAGE_BYTES + i % 64 * 64] = 1;
#if FAULTY
    madvise(name_arena, SIZE * PAGE_BYTES, MADV_DONTNEED);
#endif
}
