// A log record of SIZE bytes is written a byte at a time.
#include "sizes.h"

static int name_file;

OWN void name_setup(void)
{
    name_file = open("/dev/null", O_WRONLY);
    REQUIRE(name_file >= 0);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    static const char line[SIZE];
#if FAULTY
    for (int i = 0; i < SIZE; i++)
        REQUIRE(write(name_file, &line[i], 1) == 1);
#else
    REQUIRE(write(name_file, line, SIZE) == SIZE);
#endif
}
