/* How often each basic block ran, up to a factor, as far as time samples can tell.
 *
 * All instructions of a block run equally often, so its count is taken to be its samples for each
 * instruction. That evens out skid and single slow instructions. A block that only makes a call may
 * get no samples however often it runs, so it also counts as often as the stacks show its callee's
 * first block to have run on its behalf. */
#pragma once

#include "annotate/listing/listing.h"
#include "base/idmap.h"

struct afdo_blocks {
    double counts_per_weight;
    struct idmap calls; /* from the place of a call's last byte to a weight for each instruction */
};

void afdo_blocks_init(struct afdo_blocks *blocks, const struct listings *listings,
                      const struct profile *profile);
void afdo_blocks_free(struct afdo_blocks *blocks);

/* Just past the block that begins at `first`. */
const struct instruction *afdo_block_end(const struct listing *listing,
                                         const struct instruction *first);
uint64_t afdo_block_count(const struct afdo_blocks *blocks, const struct listing *listing,
                          const struct instruction *first);
