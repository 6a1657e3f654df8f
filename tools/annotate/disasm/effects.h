/* What an instruction reads and writes, and where it goes next.
 *
 * Capstone says which operands there are. Its word on which of them are written is often wrong (in
 * version 4, many vector stores count as loads), so that is worked out from the mnemonic. */
#pragma once

#include "annotate/listing/listing.h"

enum {
    X86_STACK = 4,
    X86_FIRST_VECTOR = 16,
    X86_FIRST_MASK = 48,
    X86_FIRST_MMX = 56,
    ARM64_LINK = 30,
    ARM64_STACK = 31,
    ARM64_FIRST_VECTOR = 32,
    REGISTER_FLAGS = 64,
    X87_STACK = 65,  /* its registers are renumbered by every push, so they count as one */
    REGISTERS = 128, /* the bits of a register_bits */
};

typedef unsigned __int128 register_bits;

static inline register_bits register_bit(unsigned number)
{
    return (register_bits)1 << number;
}

/* Whether `name` is one of some words with spaces between. A word that ends in * is a prefix. */
bool mnemonic_in(const char *name, const char *words);

extern const char X86_NO_EFFECT[], X86_ONLY_READ[], X86_REPLACE[], X86_MERGE[],
    X86_CONSTANT_IF_SAME[], X86_READ_FLAGS[], X86_WRITE_FLAGS[];

/* Completes an instruction that had only its form, from objdump's text in `assembly`. */
void x86_text_effects(struct instruction *instruction);
/* The size of an x86-64 instruction from its form alone, or 0. `*addresses` are the registers of
 * its memory operand. */
size_t x86_form_size(const uint8_t *bytes, size_t size, bool *has_memory, register_bits *addresses);

#ifdef HAVE_CAPSTONE
#include <capstone/capstone.h>

/* These return the address of a variable that the instruction names, or 0. */
uint64_t x86_effects(csh handle, const cs_insn *decoded, struct instruction *instruction);
uint64_t arm64_effects(csh handle, const cs_insn *decoded, struct instruction *instruction);
#endif
/* For an instruction that Capstone does not know. */
void arm64_undecoded_effects(uint32_t word, struct instruction *instruction);
