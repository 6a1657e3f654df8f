/* The layout of a marks log, for its readers: cst.h without the code that writes. */
#pragma once

#define CST_DISABLE
#include "marks/cst.h"

/* Programs that were built long ago rely on these. */
_Static_assert(sizeof(struct cst_entry) == 80, "changing the layout needs a new version");
_Static_assert(sizeof(struct cst_log) == 128 + 64 * CST_RINGS, "likewise");
_Static_assert(sizeof(struct cst_log) <= CST_HEADER_BYTES, "the header overlaps the first ring");
