/* The longest chain of results that a loop carries from iteration to iteration.
 *
 * llvm-mca's own report shows one only when it stalls the dispatcher, and never follows a value
 * through memory, where unoptimised code keeps every variable. So the iterations are played here,
 * on a processor with no limit but latency.
 */
#pragma once

#include "annotate/mca/mca.h"
#include "annotate/mca/path.h"
#include "annotate/reasons/evidence.h"

/* Sets chain_cycles and on_chain. The model's instructions are some of the path's, in its order;
 * a chain is not followed through the others. */
void loop_chain_find(struct loop_model *model, const struct listing *listing,
                     const struct loop_path *path, const struct mca *mca);
