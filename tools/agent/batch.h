/* The samples of one upload, in a stack table of their own.
 *
 * A parcel shares nothing with the run that filled it, so another thread can store it, and the
 * run's table can be emptied meanwhile. */
#pragma once

#include "base/idmap.h"
#include "profile/profile.h"
#include "stacks/stacks.h"

struct parcel {
    struct profile *profile; /* has the table, the samples and the losses */
    uint64_t start_wall_ns, end_wall_ns;
    struct intern module_keys;
    struct idmap frames, stacks; /* the run's ids, and this table's */
};

/* It says the same of its source and period as `model`. */
struct parcel *parcel_new(const struct profile *model);
void parcel_free(struct parcel *parcel);

/* A stack of the run, as one of the parcel's. */
stack_id parcel_copy_stack(struct parcel *parcel, struct stacks *stacks, stack_id stack);
/* Call when the run's ids become void. */
void parcel_forget_ids(struct parcel *parcel);
