/* A function, instruction by instruction: what each does, where it came from, and its samples. */
#pragma once

#include <sys/types.h>

#include "base/notes.h"
#include "profile/profile.h"

enum architecture {
    ARCHITECTURE_X86_64,
    ARCHITECTURE_ARM64,
};

enum flow {
    FLOW_NEXT,
    FLOW_CONDITIONAL, /* to `target`, or the next */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
};

enum {
    NO_LOOP = -1,
    REASONS_MAX = 5,
};

enum reason_kind {
    REASON_DCACHE_MISS,
    REASON_ICACHE_MISS,
    REASON_BRANCH_MISS,
    REASON_BUSY_UNIT,
    REASON_DEPENDENCY,
};

enum reason_source {
    SOURCE_MEASURED,  /* by the PMU */
    SOURCE_SIMULATED, /* by Valgrind */
    SOURCE_STATIC,    /* by llvm-mca, or from the code alone */
};

struct reason {
    enum reason_kind kind;
    enum reason_source source;
    uint64_t culprit; /* the address of the instruction at fault; samples skid past it */
    char evidence[160];
};

enum formula_kind {
    FORMULA_OTHER,
    FORMULA_SUM,     /* base + (index << shift) + constant; also a move or a shift */
    FORMULA_LOAD,    /* from the address that is that sum */
    FORMULA_MASK,    /* base & constant */
    FORMULA_COMPARE, /* base with constant */
};

/* What an instruction computes, for the few that a jump through a table is made of. The result goes
 * to the register that it writes, or is the target of a jump. */
struct formula {
    enum formula_kind kind;
    uint32_t base, index; /* the bit of a general register, or 0 */
    uint8_t shift;
    uint8_t width; /* in bytes, of what is loaded or of a sum's index; 0 for a whole register */
    bool is_signed;
    uint64_t constant;
};

/* Where in the function a computed jump can go. Jumps with the same targets share one. */
struct jump_table {
    VECTOR(size_t) targets; /* indexes of instructions, in order */
    size_t jump_count;
};

struct instruction {
    uint64_t address, offset; /* as objdump shows it; and in the file */
    uint8_t size, bytes[15];
    char *text;     /* as objdump would have it, with the name of a call's target */
    char *assembly; /* as an assembler takes it */
    enum flow flow;
    uint64_t target; /* 0 if it is computed */
    /* Of a computed jump. It has neither if it leaves the function, as a tail call does. */
    const struct jump_table *table;
    bool has_unknown_targets;
    struct formula formula;
    bool loads, stores, begins_block;
    bool undecoded; /* only its size is known: `assembly` is a .byte, and `writes` is empty */
    /* A bit for each register, whatever its width, and one for the flags. `addresses` are those of
     * `reads` that form a memory address. */
    /* A call has only its own, not those of the function that it calls. */
    unsigned __int128 reads, writes, addresses;
    struct line_range lines; /* in the listing's table: outermost first, then what was inlined */
    int loop;                /* the innermost that it is in, or NO_LOOP */
    struct amount amount;    /* sampled while it was the next to run */

    /* Filled in by reasons.h. */
    double cycles_per_execution;        /* NAN unless measured */
    struct reason reasons[REASONS_MAX]; /* likeliest first */
    size_t reason_count;
    bool unexplained; /* it is hot, and the evidence is weak */
};

struct loop {
    size_t header, first, last; /* indexes of instructions; not all between need belong to it */
    int parent;                 /* or NO_LOOP */
    unsigned depth;             /* from 1 */
    struct amount amount;       /* with the loops inside it */
    /* In a threaded interpreter, each case ends in a jump of its own through this table, and each
     * such jump begins an iteration. `header` is then the hottest case. NULL in other loops. */
    const struct jump_table *dispatch;
};

struct listing {
    const char *function;
    const char *symbol; /* tells its copies and overloads apart: "sum.isra.0", "sum(int)" */
    uint64_t entry;     /* its address; a cold part may lie before that */
    const char *module, *build_id; /* as recorded */
    char *path;                    /* of the file that was read */
    uid_t author;                  /* who may have written its debug information */
    const char *build_directory;   /* where it was compiled, or NULL */
    enum architecture architecture;
    struct stack_table *table;               /* the profile's */
    VECTOR(struct instruction) instructions; /* by address; its cold part too */
    VECTOR(struct loop) loops;
    VECTOR(struct jump_table *) jump_tables;
    struct amount amount;
};

struct listings {
    VECTOR(struct listing) all; /* most samples first */
};

/* All zeroes asks for the hottest function, from the recorded path. */
struct listing_options {
    /* Also one that was inlined, which gives those that it is in; or module+0xSTART. NULL: any. */
    const char *function;
    size_t limit;                /* of listings; 0 is 1 */
    const char *const *binaries; /* files or directories to look in first */
    size_t binary_count;
};

void listings_free(struct listings *listings);
/* The instruction that has a byte at `address`, or NULL. */
struct instruction *listing_instruction_holding(const struct listing *listing, uint64_t address);
/* The index of the instruction that begins at `address`, or -1. */
ptrdiff_t listing_index_at(const struct listing *listing, uint64_t address);
/* Whether the next instruction of the listing can run straight after this one. */
bool listing_falls_through(const struct listing *listing, size_t index);
/* The index of the instruction that a jump or a branch names, or -1 if there is none. */
ptrdiff_t listing_jump_target(const struct listing *listing, const struct instruction *jump);
bool instruction_is_padding(const struct instruction *instruction);

/* "dcache-miss"; "simulated". */
const char *reason_kind_name(enum reason_kind kind);
const char *reason_source_name(enum reason_source source);
