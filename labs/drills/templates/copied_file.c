// Every request patches a private mapping of a file, which copies SIZE pages.
#include "sizes.h"

static int name_file;

OWN void name_setup(void)
{
    name_file = open_scratch(0);
    REQUIRE(name_file >= 0);
    REQUIRE(ftruncate(name_file, SIZE * PAGE_BYTES) == 0);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
#if FAULTY
    size_t pages = SIZE;
#else
    size_t pages = 1;
#endif
    char *view = mmap(NULL, pages * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, name_file, 0);
    REQUIRE(view != MAP_FAILED);
    for (size_t i = 0; i < pages; i++)
        view[i * PAGE_BYTES] = 1;
    munmap(view, pages * PAGE_BYTES);
}
