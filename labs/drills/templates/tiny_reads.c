// A cached record of SIZE bytes is read a byte at a time.
#include "sizes.h"

static int name_file;

OWN void name_setup(void)
{
    name_file = open_scratch(0);
    REQUIRE(name_file >= 0);
    REQUIRE(ftruncate(name_file, SIZE) == 0);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    char record[SIZE];
#if FAULTY
    for (int i = 0; i < SIZE; i++)
        REQUIRE(pread(name_file, &record[i], 1, i) == 1);
#else
    REQUIRE(pread(name_file, record, SIZE, 0) == SIZE);
#endif
}
