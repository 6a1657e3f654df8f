// A journal is flushed to the disk after each of a request's SIZE records.
#include "sizes.h"

static int name_file;

OWN void name_setup(void)
{
    name_file = open_scratch(0);
    REQUIRE(name_file >= 0);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    static const char record[256] = "entry";
    for (int i = 0; i < SIZE; i++) {
        REQUIRE(pwrite(name_file, record, sizeof record, i * sizeof record) > 0);
#if FAULTY
        REQUIRE(fsync(name_file) == 0);
#endif
    }
}
