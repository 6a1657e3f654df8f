/* Where to probe a function's return without harming the program.
 *
 * The kernel's return probe replaces the return address on the stack. An exception that unwinds
 * through the function then finds no caller and aborts the program, and a coroutine can return to
 * the wrong place. So cst puts plain probes on the function's return instructions instead.
 *
 * A tail call leaves the function by a jump, and the callee returns in its place. The kernel's
 * probe sees that return, so it is used for such a function if the program has no means to unwind
 * or switch its stack. Elsewhere a callee in the same file can be probed too, for a reader that
 * follows each call and so can tell whose return it sees. Otherwise the jump stands for the return.
 */
#pragma once

#include "core/uprobes/file.h"
#include "core/uprobes/probe.h"

struct probe_returns {
    VECTOR(struct probe_site) sites;
    bool incomplete; /* it may also leave in a way that has no site */
};

/* Appends the sites for the function that starts at `address`. Where two lie on one instruction,
 * the later one has to be reported first. */
void probe_returns_find(struct probe_file *file, uint64_t address, bool follow_tail_calls,
                        struct probe_returns *returns);
/* Whether `address` is known to lie in the middle of an instruction. */
bool probe_splits_instruction(struct probe_file *file, uint64_t address);
