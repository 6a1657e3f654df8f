/* perf_event's ring buffer: memory that the kernel writes records into and cst reads them from.
 *
 * The kernel advances `head` and cst advances `tail`. When the ring is full the kernel drops new
 * records; it never waits. Read in rounds:
 *
 *     ring_begin(ring);
 *     while ((header = ring_next(ring)))
 *         ...
 *     bool may_have_dropped = ring_done(ring);
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    struct perf_event_mmap_page *control;
    const unsigned char *data;
    size_t size;         /* of data; a power of two */
    uint64_t head, tail; /* of this round; they only grow, and wrap when used */
    size_t largest;      /* record seen so far */
    void *joined;        /* holds a record that ran over the end of the ring */
    bool mapped;
};

/* Maps `size` bytes, a power of two, for the event `fd`. Returns -1 with errno set on failure. */
int ring_map(struct ring *ring, int fd, size_t size);
/* Reads from the caller's memory instead, so that a test can play the kernel. */
void ring_use(struct ring *ring, struct perf_event_mmap_page *control, const void *data,
              size_t size);
void ring_free(struct ring *ring);

void ring_begin(struct ring *ring);
/* The next record, in one piece and valid until the next call; NULL at the end of the round. */
const struct perf_event_header *ring_next(struct ring *ring);
/* Gives the space back. Returns whether the ring had come so near to full that the kernel may have
 * dropped records. The kernel itself says so only later, with the next record that fits. */
bool ring_done(struct ring *ring);
