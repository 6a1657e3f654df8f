/* From bytes to instructions, for either architecture on any machine. */
#pragma once

#include "annotate/listing/listing.h"

struct disassembler;

/* Fails if cst was built without Capstone. */
struct disassembler *disassembler_new(enum architecture architecture, struct error *error);
void disassembler_free(struct disassembler *disassembler);

/* Decodes the first of `size` bytes, which are at least one. The caller frees `assembly`; `text` is
 * left out. `*data` is the address of a variable that it names, or 0.
 *
 * An instruction that Capstone does not know is `undecoded`, and still has its true size. If even
 * that is unknown, it takes one byte and the result is false. */
bool disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *instruction, uint64_t *data);
