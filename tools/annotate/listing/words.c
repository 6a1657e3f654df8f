#include "annotate/listing/listing.h"

const char *reason_kind_name(enum reason_kind kind)
{
    static const char *const names[] = {[REASON_DCACHE_MISS] = "dcache-miss",
                                        [REASON_ICACHE_MISS] = "icache-miss",
                                        [REASON_BRANCH_MISS] = "branch-miss",
                                        [REASON_BUSY_UNIT] = "busy-unit",
                                        [REASON_DEPENDENCY] = "dependency"};
    return names[kind];
}

const char *reason_source_name(enum reason_source source)
{
    static const char *const names[] = {[SOURCE_MEASURED] = "measured",
                                        [SOURCE_SIMULATED] = "simulated",
                                        [SOURCE_STATIC] = "static"};
    return names[source];
}
