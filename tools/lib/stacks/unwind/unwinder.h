/* Finds the callers on a user stack, from its registers and a copy of its memory.
 *
 * Asking libdw for a rule takes microseconds, so it is done once for each address. After that a
 * frame costs one look-up and a few loads, which is cheap enough to unwind samples as they arrive
 * and never store their bytes. All zeroes, with `binaries` set, is a new unwinder.
 */
#pragma once

#include "stacks/address_space.h"
#include "stacks/binaries.h"
#include "stacks/unwind/step.h"

struct module_rules;

struct frame_list {
    VECTOR(frame_id) ids;
};

struct unwinder {
    struct binaries *binaries;
    struct rule_store store;
    VECTOR(struct module_rules *) by_module;
    uint32_t chain_limit; /* the kernel's own walk stops after this many frames */
};

/* Appends the user frames of `raw`, leaf first, as far as they can be known. Without registers,
 * the chain that the kernel walked is all there is. */
enum unwind_end unwinder_walk(struct unwinder *unwinder, const struct address_space *space,
                              const struct raw_stack *raw, struct frame_list *frames);
void unwinder_free(struct unwinder *unwinder);
