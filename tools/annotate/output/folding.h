/* Which instructions are worth a row of their own. */
#pragma once

#include "annotate/listing/listing.h"

/* One flag for each instruction. Those that have samples to speak of or a reason are shown, with
 * their neighbours and their loop. The caller frees it. */
bool *folding_choose(const struct listing *listing, bool all);
