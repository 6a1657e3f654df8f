// Honest work and nothing else.
#include "sizes.h"

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
}
