/* Finds a function's frame record when the register that points to it is not known.
 *
 * Of a sleeping thread, /proc gives only SP and PC. That is enough until a function keeps its
 * place in FP. Stopping the thread would give the rest, but would wake it, and cannot be done in
 * every wait. So the record is looked for on the stack, and believed only on evidence.
 */
#pragma once

#include "stacks/address_space.h"
#include "stacks/binaries.h"
#include "stacks/unwind/step.h"

struct record_search {
    const struct address_space *space;
    const struct stack_copy *copy;
    uint64_t function;       /* where it starts, or 0 if that is not known */
    uint64_t expected, next; /* where its prologue puts the record; where to look next */
    uint64_t limit;
};

struct record_candidate {
    struct registers caller; /* if this is the record */
    uint64_t callee; /* what the instruction before the return address calls; 0 if indirect */
    bool certain;    /* it is where the prologue says, or that call is to this function */
};

/* For the function at `pc`, whose stack pointer is `sp`. */
struct record_search record_search_begin(const struct address_space *space,
                                         const struct stack_copy *copy,
                                         const struct unwind_rule *rule, uint64_t pc, uint64_t sp);
/* The next pair of words whose second is an address just after a call that could have led here.
 * Old frames leave such pairs behind, so the caller checks that it unwinds to the root. */
bool record_search_next(struct record_search *search, struct record_candidate *candidate);
