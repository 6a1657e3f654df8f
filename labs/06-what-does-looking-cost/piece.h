/* The fixed piece of work that lab-twins times. */
#pragma once

#include <cst.h>
#include <sys/mman.h>

#include "labkit/workload.h"

enum {
    PIECE_STEPS = 1000000,
    FRAME_BYTES = 512,
    MAX_DEPTH = 1000,
    MAX_EVENTS = 10000
};

struct piece {
    unsigned depth;  /* frames between main and the work */
    unsigned marks;  /* spread evenly over the work */
    unsigned faults; /* likewise */
    char *page;      /* faulted in again and again */
};

struct timing {
    uint64_t cpu_ns, elapsed_ns;
};

static KEEP_APART void do_work(const struct piece *piece)
{
    unsigned parts = piece->marks > piece->faults ? piece->marks : piece->faults;
    if (parts == 0)
        parts = 1;
    for (unsigned part = 0; part < parts; part++) {
        WORK(PIECE_STEPS / parts);
        if (part < piece->marks)
            cst_mark("part done");
        if (part < piece->faults) {
            *(volatile char *)piece->page = 1;
            madvise(piece->page, 1, MADV_DONTNEED);
        }
    }
}

static KEEP_APART struct timing time_work(const struct piece *piece)
{
    uint64_t start_ns = now_ns(), start_cpu_ns = thread_cpu_ns();
    do_work(piece);
    uint64_t cpu_ns = thread_cpu_ns() - start_cpu_ns;
    return (struct timing){cpu_ns, now_ns() - start_ns};
}

/* The descent is outside the timed part, so depth changes only what a tool has to copy. */
// NOLINTNEXTLINE(misc-no-recursion)
static KEEP_APART struct timing descend(const struct piece *piece, unsigned depth)
{
    char locals[FRAME_BYTES] = {0};
    __asm__ volatile("" : : "r"(locals) : "memory");
    return depth > 1 ? descend(piece, depth - 1) : time_work(piece);
}
