/* A profile as protobuf-c's structs for pprof.proto. Only for builds with HAVE_PROTOBUF_C. */
#pragma once

#include "generated/pprof.pb-c.h"
#include "profile/profile.h"

struct pprof_message {
    Pprof__Profile root;
    struct intern strings;
    VECTOR(void *) allocations; /* everything else that `root` points to */
};

void pprof_message_build(struct pprof_message *message, const struct profile *profile);
void pprof_message_free(struct pprof_message *message);
