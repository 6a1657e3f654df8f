/* An instruction's operand in memory, by its spelling. To follow a value from a store to a load, it
 * is enough to see that both are spelt alike and that their registers have not changed. */
#pragma once

#include "annotate/listing/listing.h"

struct memory_operand {
    const char *spelling; /* within its `assembly`; NULL if it has none, as with push */
    size_t length;
    /* If it is relative to rip, where one variable has many spellings; otherwise 0. */
    uint64_t address;
};

struct memory_operand memory_operand_of(const struct instruction *instruction);
