/* A listing by source line. Inlined code counts for the line that it was written on. */
#pragma once

#include "annotate/listing/listing.h"

struct line_total {
    struct source_line line;
    struct source_line caller; /* where the listed function called it; all zeroes if not inlined */
    struct amount amount;
};

struct line_totals {
    VECTOR(struct line_total) all;
};

/* The lines that have samples, most first. The caller frees totals.all. */
struct line_totals line_totals_of(const struct listing *listing);

/* A part's share of the listing's samples, not of the profile's. */
struct share share_of_listing(const struct listing *listing, const struct profile *profile,
                              struct amount part);
/* The innermost line of an instruction; all zeroes if it has none. */
struct source_line line_of_instruction(const struct listing *listing,
                                       const struct instruction *instruction);

static inline bool same_source_line(struct source_line a, struct source_line b)
{
    return a.file == b.file && a.line == b.line;
}
