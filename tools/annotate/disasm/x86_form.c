/* The size of an x86-64 instruction that Capstone does not know.
 *
 * One wrong size would shift all that follows. But new instructions keep to a few forms (Intel's
 * manual, volume 2, chapter 2): prefixes, an opcode in one of a few maps, a ModRM byte that says
 * whether an index byte and a displacement follow, and perhaps a one-byte constant. */
#include <string.h>

#include "annotate/disasm/effects.h"

enum {
    MAP_0F = 1,
    MAP_0F38,
    MAP_0F3A,
    MAP_XOP_WITH_BYTE = 8,
    MAP_XOP_WITH_WORD = 10,
    SIZE_MAX_BYTES = 15,
};

struct form {
    const uint8_t *at;
    unsigned map;
    bool high_index, high_base; /* r8 to r15 */
};

static bool is_among(uint8_t byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

/* Moves to the opcode. False for the one-byte map, to which nothing is added any more. */
static bool read_prefixes(struct form *form, const uint8_t *end)
{
    const uint8_t *at = form->at;
    while (at < end && is_among(*at, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"))
        at++;
    uint8_t rex = (*at & 0xf0) == 0x40 ? *at++ : 0;
    if (*at == 0x0f) {
        unsigned map = at[1] == 0x38 ? MAP_0F38 : at[1] == 0x3a ? MAP_0F3A : MAP_0F;
        *form = (struct form){at + (map == MAP_0F ? 1 : 2), map, rex & 2, rex & 1};
    } else if (*at == 0xc5) { /* short VEX */
        *form = (struct form){.at = at + 2, .map = MAP_0F};
    } else if (*at == 0xc4 || *at == 0x8f) { /* VEX, XOP */
        *form = (struct form){at + 3, at[1] & 0x1f, !(at[1] & 0x40), !(at[1] & 0x20)};
    } else if (*at == 0x62) { /* EVEX */
        *form = (struct form){at + 4, at[1] & 7, !(at[1] & 0x40), !(at[1] & 0x20)};
    }
    /* APX moves old instructions into map 4, each with its own size of constant. */
    return form->map && form->map != 4 && form->map != 7 && form->map <= MAP_XOP_WITH_WORD;
}

static size_t constant_size(unsigned map, uint8_t opcode)
{
    if (map == MAP_0F)
        return is_among(opcode, "\x0f\x70\x71\x72\x73\xa4\xac\xba\xc2\xc4\xc5\xc6");
    return map == MAP_XOP_WITH_WORD ? 4 : map == MAP_0F3A || map == MAP_XOP_WITH_BYTE;
}

static register_bits read_memory_operand(struct form *form, uint8_t modrm)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    register_bits registers = 0;
    if (base == 4) {
        uint8_t sib = *form->at++;
        unsigned index = (sib >> 3 & 7) + 8 * form->high_index;
        registers = index == 4 ? 0 : register_bit(index);
        base = sib & 7;
    }
    bool has_base = mode != 0 || base != 5;
    form->at += mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0;
    return registers | (has_base ? register_bit(base + 8 * form->high_base) : 0);
}

size_t x86_form_size(const uint8_t *bytes, size_t size, bool *has_memory, register_bits *addresses)
{
    uint8_t padded[3 * SIZE_MAX_BYTES] = {0};
    size = size < SIZE_MAX_BYTES ? size : SIZE_MAX_BYTES;
    memcpy(padded, bytes, size);
    struct form form = {.at = padded};
    *has_memory = false;
    *addresses = 0;
    if (!read_prefixes(&form, padded + size))
        return 0;
    uint8_t opcode = *form.at++;
    uint8_t modrm = *form.at++;
    bool memory = modrm >> 6 != 3;
    register_bits registers = memory ? read_memory_operand(&form, modrm) : 0;
    size_t total = form.at - padded + constant_size(form.map, opcode);
    if (total > size)
        return 0;
    *has_memory = memory;
    *addresses = registers;
    return total;
}
