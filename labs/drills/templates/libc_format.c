// SIZE numbers a request go to text and back: the time is spent inside libc.
#include "sizes.h"

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    char text[64];
#if FAULTY
    for (int i = 0; i < SIZE; i++) {
        snprintf(text, sizeof text, "%.12g", i * 1.37);
        KEEP((long)strtod(text, NULL));
    }
#else
    snprintf(text, sizeof text, "%d", SIZE);
    KEEP(text);
#endif
}
