// A request writes SIZE records to a file that was opened with O_SYNC.
#include "sizes.h"

static int name_file;

OWN void name_setup(void)
{
#if FAULTY
    name_file = open_scratch(O_SYNC);
#else
    name_file = open_scratch(0);
#endif
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    static const char record[512] = "entry";
    for (int i = 0; i < SIZE; i++)
        REQUIRE(pwrite(name_file, record, sizeof record, i * sizeof record) > 0);
}
