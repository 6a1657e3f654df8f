#include "annotate/listing/listing.h"

#include <string.h>

#include "annotate/disasm/effects.h"
#include "base/search.h"

static const char NEVER_RETURN[] =
    "abort>* abort@* exit>* exit@* _exit>* _exit@* longjmp* __longjmp* __assert_fail* "
    "__stack_chk_fail* __chk_fail* __fortify_fail* __libc_fatal* malloc_printerr* __cxa_throw>* "
    "__cxa_throw@* __cxa_rethrow* _Unwind_Resume* std::__throw_* std::terminate* "
    "core::panicking::* runtime.panic* runtime.gopanic* runtime.throw*";

void listings_free(struct listings *listings)
{
    vector_each (listing, &listings->all) {
        vector_each (instruction, &listing->instructions) {
            free(instruction->text);
            free(instruction->assembly);
        }
        vector_free(&listing->instructions);
        vector_free(&listing->loops);
        vector_each (table, &listing->jump_tables) {
            vector_free(&(*table)->targets);
            free(*table);
        }
        vector_free(&listing->jump_tables);
        free(listing->path);
    }
    vector_free(&listings->all);
}

struct instruction *listing_instruction_holding(const struct listing *listing, uint64_t address)
{
    size_t count = vector_count_up_to(&listing->instructions, address, address);
    struct instruction *last = count ? &listing->instructions.items[count - 1] : NULL;
    return last && address - last->address < last->size ? last : NULL;
}

ptrdiff_t listing_index_at(const struct listing *listing, uint64_t address)
{
    const struct instruction *found = listing_instruction_holding(listing, address);
    return found && found->address == address ? found - listing->instructions.items : -1;
}

/* What follows such a call is unrelated code, and an edge to it could close a false loop. */
static bool never_returns(const struct instruction *instruction)
{
    const char *name = instruction->flow == FLOW_CALL ? strchr(instruction->text, '<') : NULL;
    return name && mnemonic_in(name + 1, NEVER_RETURN);
}

bool listing_falls_through(const struct listing *listing, size_t index)
{
    const struct instruction *at = &listing->instructions.items[index];
    return at->flow != FLOW_JUMP && at->flow != FLOW_RETURN && !never_returns(at) &&
           index + 1 < listing->instructions.count && at[1].address == at->address + at->size;
}

/* The C library jumps past the `lock` of an instruction, and so into its middle. */
ptrdiff_t listing_jump_target(const struct listing *listing, const struct instruction *jump)
{
    if (!jump->target || (jump->flow != FLOW_JUMP && jump->flow != FLOW_CONDITIONAL))
        return -1;
    const struct instruction *found = listing_instruction_holding(listing, jump->target);
    return found ? found - listing->instructions.items : -1;
}

bool instruction_is_padding(const struct instruction *instruction)
{
    return mnemonic_in(instruction->assembly, "nop* int3");
}

const char *reason_kind_name(enum reason_kind kind)
{
    static const char *const names[] = {[REASON_DCACHE_MISS] = "dcache-miss",
                                        [REASON_ICACHE_MISS] = "icache-miss",
                                        [REASON_BRANCH_MISS] = "branch-miss",
                                        [REASON_BUSY_UNIT] = "busy-unit",
                                        [REASON_DEPENDENCY] = "dependency"};
    return names[kind];
}

const char *reason_source_name(enum reason_source source)
{
    static const char *const names[] = {[SOURCE_MEASURED] = "measured",
                                        [SOURCE_SIMULATED] = "simulated",
                                        [SOURCE_STATIC] = "static"};
    return names[source];
}
