// A request reads SIZE blocks past the page cache, with O_DIRECT.
#include "sizes.h"

static int name_file;
static _Alignas(PAGE_BYTES) char name_block[PAGE_BYTES];

OWN void name_setup(void)
{
#if FAULTY
    name_file = open_scratch(O_DIRECT);
#else
    name_file = open_scratch(0);
#endif
    for (int i = 0; i < SIZE; i++)
        REQUIRE(write(name_file, name_block, PAGE_BYTES) > 0);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    for (int i = 0; i < SIZE; i++)
        REQUIRE(pread(name_file, name_block, PAGE_BYTES, i * PAGE_BYTES) > 0);
}
