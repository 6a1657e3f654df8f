/* A profile as protobuf-c's structs for pprof.proto. */
#pragma once

#include "generated/pprof.pb-c.h"
#include "profile/profile.h"

/* A profile merges processes, so its frames have file offsets and no addresses. pprof needs
 * addresses: each file is given a range of its own, this far from the one before. */
#define MAPPING_SPACING (UINT64_C(1) << 40)

struct pprof_message {
    Pprof__Profile root;
    struct intern strings;
    VECTOR(void *) allocations; /* everything else that `root` points to */
};

void pprof_message_build(struct pprof_message *message, const struct profile *profile);
void pprof_message_free(struct pprof_message *message);
