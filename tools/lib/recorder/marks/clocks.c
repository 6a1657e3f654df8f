#include "recorder/marks/clocks.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/process/time_namespace.h"

/* A writer can lose its CPU between reading the clock and publishing the entry. */
#define PUBLISHING_NS (500 * NS_PER_MS)

enum {
    CLOCKS_MAX = 256
};

struct writer {
    bool alive;
    int64_t lead_ns;
};

void writer_clocks_begin_round(struct writer_clocks *clocks)
{
    idmap_free(&clocks->writers, free);
}

static void remember(struct writer_clocks *clocks, int64_t lead_ns)
{
    vector_each (known_ns, &clocks->leads_ns)
        if (*known_ns == lead_ns)
            return;
    if (lead_ns && clocks->leads_ns.count < CLOCKS_MAX)
        vector_push(&clocks->leads_ns, lead_ns);
}

bool writer_clocks_meet(struct writer_clocks *clocks, pid_t pid, int64_t *lead_ns)
{
    struct writer *writer = idmap_get(&clocks->writers, (uint64_t)pid);
    if (!writer) {
        writer = idmap_ensure(&clocks->writers, (uint64_t)pid, sizeof *writer);
        writer->alive = pid > 0 && time_namespace_lead_ns(pid, &writer->lead_ns);
        remember(clocks, writer->lead_ns);
    }
    *lead_ns = writer->lead_ns;
    return writer->alive;
}

uint64_t writer_clocks_convert(struct writer_clocks *clocks, pid_t pid, uint64_t time_ns,
                               uint64_t from_ns, uint64_t until_ns)
{
    int64_t lead_ns;
    bool alive = writer_clocks_meet(clocks, pid, &lead_ns);
    uint64_t own_ns = time_ns - (uint64_t)lead_ns;
    from_ns -= MIN(from_ns, PUBLISHING_NS);
    if (alive && from_ns <= own_ns && own_ns <= until_ns)
        return own_ns;

    /* Entries are read soon after they are made, so the latest time that is not in the future is
     * the right one. */
    uint64_t best_ns = time_ns <= until_ns ? time_ns : 0;
    vector_each (known_ns, &clocks->leads_ns)
        if (time_ns - (uint64_t)*known_ns <= until_ns)
            best_ns = MAX(best_ns, time_ns - (uint64_t)*known_ns);
    if (best_ns >= from_ns)
        return best_ns;
    return alive ? own_ns : 0;
}

int64_t writer_clocks_least_lead_ns(const struct writer_clocks *clocks)
{
    int64_t least_ns = 0;
    vector_each (lead_ns, &clocks->leads_ns)
        least_ns = MIN(least_ns, *lead_ns);
    return least_ns;
}

void writer_clocks_free(struct writer_clocks *clocks)
{
    vector_free(&clocks->leads_ns);
    idmap_free(&clocks->writers, free);
}
