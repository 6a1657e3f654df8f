/* Sampling by bytes. Points are scattered at random over the bytes that a thread allocates, sends
 * or receives, and a call is sampled if a point falls among its bytes. Between two points, a call
 * costs one subtraction. */
#pragma once

#include <stddef.h>

#include "preload/next.h"
#include "recorder/preload/layout.h"

/* All zeroes in a new thread, whose first call therefore takes the slow path. */
struct countdown {
    uint64_t left_bytes;     /* until the slow path */
    uint64_t beyond_bytes;   /* from there to the next point */
    uint64_t interval_bytes; /* the mean from which that distance was drawn; 0 if none was */
};

extern PER_THREAD struct countdown countdowns[RING_NEWS];

enum {
    ANY_FILE = -1
};

/* Keeps errno. `frame` and `sp` are those of COUNT. */
__attribute__((cold)) void sampling_slow_path(enum preload_ring_index index, uint64_t bytes, int fd,
                                              void *return_address, void *const *frame, void *sp);
/* Forgets this thread's points, which the child of a fork would share with its parent. */
void sampling_after_fork(void);

/* The caller's stack pointer. Only GCC for arm64 keeps locals between it and the frame record. */
#if defined(__aarch64__) && !defined(__clang__)
#define CALLER_SP() __builtin_dwarf_cfa()
#else
#define CALLER_SP() ((char *)__builtin_frame_address(0) + 16)
#endif

/* Counts `bytes` for the caller of the function in which it stands; with an `fd`, only if that is a
 * socket. The return address, SP and FP are all that unwinding needs, so no stack shows a wrapper.
 */
#define COUNT(ring, bytes, fd)                                                      \
    do {                                                                            \
        uint64_t counted = (bytes);                                                 \
        if (LIKELY(counted <= countdowns[ring].left_bytes)) {                       \
            countdowns[ring].left_bytes -= counted;                                 \
        } else {                                                                    \
            sampling_slow_path(ring, counted, fd, __builtin_return_address(0),      \
                               __builtin_frame_address(0), CALLER_SP());            \
            __asm__ volatile(""); /* a tail call would take the frame down first */ \
        }                                                                           \
    } while (0)
