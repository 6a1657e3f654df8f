/* The kernels share one loop, so their shares of the CPU are the same on every processor. */
#include "kernels.h"

#include "platform.h"

#define DEFINE_KERNEL(name)                                \
    PROFILED uint64_t name(uint64_t state, uint64_t steps) \
    {                                                      \
        KEEP_FRAME();                                      \
        while (steps--)                                    \
            CHAIN_STEP(state);                             \
        return state;                                      \
    }

DEFINE_KERNEL(json_parse)
DEFINE_KERNEL(verify_signature)
DEFINE_KERNEL(db_query)
DEFINE_KERNEL(render_response)
DEFINE_KERNEL(rank_by_rules)
DEFINE_KERNEL(rank_by_model)
