/* Reads the two sides of a comparison, and checks that they can be compared. */
#pragma once

#include "diff/runs.h"
#include "fleet/client/remote.h"
#include "profile/compare/compare.h"

/* What the total is a total of. */
enum basis {
    BASIS_AUTO,
    BASIS_RUN,
    BASIS_SECOND,
    BASIS_REQUEST,
};

extern const char *const basis_names[];

/* Set the fields up to `to`; the rest starts as zeroes. */
struct side {
    const char *path;
    struct remote remote;     /* if it has a server or a file, that is asked in place of `path` */
    struct selector selector; /* of this side alone, as are these: */
    struct time_spec from, to;
    char *name;
    struct run_paths runs;
    VECTOR(struct query_result *) results; /* one for each run */
    struct fleet_result *fleet;            /* shares its profile with the one result */
};

/* Asks `common`, narrowed by the side's selector, of each run. */
int side_read(struct side *side, const struct query *common, struct notes *notes,
              struct error *error);
void side_free(struct side *side);

/* Fills all of the plan but `same_runs`, which it reads, and `allowance`. */
int sides_plan(const struct side sides[2], enum basis basis, struct comparison_plan *plan,
               struct notes *notes, struct error *error);
void sides_free_plan(struct comparison_plan *plan);
