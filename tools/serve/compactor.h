/* A thread that moves aged counts into wider buckets, at once and then at intervals. */
#pragma once

#include "serve/server.h"

struct compactor {
    struct server *server;
    uint64_t interval_ns;
    pthread_t thread;
    struct gate stop; /* given once */
};

int compactor_start(struct compactor *compactor, struct server *server, uint64_t interval_ns,
                    struct error *error);
/* Waits for the step that is under way, which is short. */
void compactor_stop(struct compactor *compactor);
