#include "serve/compactor.h"

#include "base/clock.h"
#include "base/process/thread.h"

static void *run(void *context)
{
    struct compactor *compactor = context;
    struct fleet_store *store = compactor->server->service.store;
    pthread_setname_np(pthread_self(), "compactor");
    for (uint64_t next_ns = 0; !gate_take(&compactor->stop, 1, next_ns);) {
        struct error error = {0};
        int more = store->compact(store, clock_wall_ns(), &error);
        if (more < 0)
            trouble_report("compaction failed, and will be tried again: %s", error.message);
        compactor->server->counts.compactions += more == 0;
        /* The pause between steps lets waiting uploads have the store. */
        next_ns = clock_now_ns() + (more > 0 ? 2 * NS_PER_MS : compactor->interval_ns);
    }
    return NULL;
}

int compactor_start(struct compactor *compactor, struct server *server, uint64_t interval_ns,
                    struct error *error)
{
    *compactor = (struct compactor){.server = server, .interval_ns = interval_ns};
    gate_init(&compactor->stop, 0);
    if (thread_start(&compactor->thread, run, compactor) < 0)
        return error_errno(error, "cannot start a thread");
    return 0;
}

void compactor_stop(struct compactor *compactor)
{
    gate_give(&compactor->stop, 1);
    pthread_join(compactor->thread, NULL);
}
