// A long text is measured SIZE times a request: the time is spent inside libc.
#include "sizes.h"

static char name_text[1 << 16];

OWN void name_setup(void)
{
    memset(name_text, 120, sizeof name_text - 1);
}

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
#if FAULTY
    for (int i = 0; i < SIZE; i++) {
        KEEP(name_text);
        KEEP(strlen(name_text + i % 64));
    }
#else
    KEEP(strlen(name_text));
#endif
}
