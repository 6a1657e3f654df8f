// Requests write to a pipe whose reader takes SIZE microseconds a record.
#include "sizes.h"

static int name_pipe[2];

OWN void *name_thread(void *unused)
{
    char chunk[PAGE_BYTES];
    while (read(name_pipe[0], chunk, sizeof chunk) > 0) {
#if FAULTY
        SLEEP_US(SIZE);
#else
        KEEP(chunk);
#endif
    }
    return unused;
}

OWN void name_setup(void)
{
    REQUIRE(pipe(name_pipe) == 0);
    start_thread(name_thread);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    static const char record[PAGE_BYTES] = "entry";
    REQUIRE(write(name_pipe[1], record, sizeof record) > 0);
}
