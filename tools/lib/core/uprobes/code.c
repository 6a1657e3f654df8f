#include "core/uprobes/code.h"

#include <string.h>
#include <sys/param.h>

#if defined(__x86_64__)
enum {
    INSTRUCTION_BYTES_MAX = 15
};

/* What follows each opcode, sixteen to a row, as in appendix A of Intel's manual, volume 2.
 *
 *     .  nothing               m  a ModRM byte, and the address that it describes
 *     1  an immediate byte     b  ModRM and an immediate byte
 *     z  2 or 4 bytes          Z  ModRM and 2 or 4 bytes, by the operand size
 *     2, 3, 4  so many bytes   v  2, 4 or 8 bytes          a  an absolute address
 *     t  ModRM, and an immediate if that selects TEST      -  no instruction in 64-bit mode */
/* clang-format off */
static const char one_byte_forms[] =
    "mmmm1z--mmmm1z--" "mmmm1z--mmmm1z--" "mmmm1z--mmmm1z--" "mmmm1z--mmmm1z--"
    "----------------" "................" "---m----zZ1b...." "1111111111111111"
    "bZ-bmmmmmmmmmmmm" "..........-....." "aaaa....1z......" "11111111vvvvvvvv"
    "bb2.--bZ3.2..1-." "mmmm---.mmmmmmmm" "1111111144-1...." "-.--..tt......mm";
static const char two_byte_forms[] =
    "mmmm-.....-.-m.b" "mmmmmmmmmmmmmmmm" "mmmm----mmmmmmmm" "......-.--------"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "bbbbmmm.mm--mmmm"
    "4444444444444444" "mmmmmmmmmmmmmmmm" "...mbmmm...mbmmm" "mmmmmmmmmmbmmmmm"
    "mmbmbbbm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

struct opcode {
    unsigned map;       /* 0 for one byte, 1 after 0F, 2 after 0F 38, 3 after 0F 3A, and so on */
    const uint8_t *at;  /* its last byte */
    bool is_vector;     /* it has a VEX or EVEX prefix */
    bool wide, narrow;  /* REX.W; the operand-size prefix */
    bool short_address; /* the address-size prefix */
    bool has_segment;   /* the kernel refuses to probe an instruction with such a prefix */
};

static struct opcode find_opcode(const uint8_t *at, const uint8_t *end)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                       0x66, 0x67, 0xf0, 0xf2, 0xf3};
    struct opcode opcode = {0};
    for (; at < end && (*at >> 4 == 4 || memchr(prefixes, *at, sizeof prefixes)); at++) {
        opcode.wide = *at >> 3 == 9; /* REX counts only as the last prefix */
        opcode.narrow |= *at == 0x66;
        opcode.short_address |= *at == 0x67;
        opcode.has_segment |= *at < 0x40;
    }
    opcode.is_vector = *at == 0xc4 || *at == 0xc5 || *at == 0x62;
    if (opcode.is_vector) {
        opcode.map = *at == 0xc5 ? 1 : at[1] & (*at == 0xc4 ? 31 : 7);
        at += *at == 0xc5 ? 2 : *at == 0xc4 ? 3 : 4;
    } else if (*at == 0x0f) {
        opcode.map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        at += opcode.map == 1 ? 1 : 2;
    }
    opcode.at = at;
    return opcode;
}

static int form_of(const struct opcode *opcode)
{
    switch (opcode->map) {
    case 0: /* 8F is POP, unless it begins AMD's XOP prefix */
        if (opcode->is_vector || (*opcode->at == 0x8f && opcode->at[1] & 0x38))
            return '-';
        return one_byte_forms[*opcode->at];
    case 1:
        if (opcode->is_vector && (*opcode->at == 0x7a || *opcode->at == 0x7b))
            return 'm';
        if (!opcode->is_vector && *opcode->at == 0x78) /* AMD's form has two immediates */
            return '-';
        return two_byte_forms[*opcode->at];
    case 2:
    case 5:
    case 6:
        return 'm';
    case 3:
        return 'b';
    default:
        return '-';
    }
}

/* The ModRM byte, the SIB byte and the displacement. */
static size_t address_size(const uint8_t *modrm)
{
    unsigned mode = *modrm >> 6;
    if (mode == 3)
        return 1;
    bool has_sib = (*modrm & 7) == 4, lacks_base = mode == 0 && (modrm[has_sib] & 7) == 5;
    return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0);
}

static size_t immediate_size(const struct opcode *opcode, int form)
{
    size_t by_operand = opcode->narrow && !opcode->wide ? 2 : 4;
    switch (form) {
    case '.':
    case 'm':
        return 0;
    case 'b':
        return 1;
    case 'z':
    case 'Z':
        return by_operand;
    case 'v':
        return opcode->wide ? 8 : by_operand;
    case 'a':
        return opcode->short_address ? 4 : 8;
    case 't':
        return opcode->at[1] & 0x30 ? 0 : *opcode->at == 0xf6 ? 1 : by_operand;
    default:
        return (size_t)(form - '0');
    }
}

static enum probe_flow flow_of(const struct opcode *opcode)
{
    uint8_t code = opcode->at[0], modrm = opcode->at[1];
    if (opcode->map)
        return opcode->map == 1 && code >> 4 == 8 ? PROBE_FLOW_BRANCH : PROBE_FLOW_NEXT;
    if (code == 0xc2 || code == 0xc3)
        return opcode->has_segment ? PROBE_FLOW_INDIRECT : PROBE_FLOW_RETURN;
    if (code == 0xe9 || code == 0xeb)
        return opcode->has_segment ? PROBE_FLOW_BRANCH : PROBE_FLOW_JUMP;
    if (code >> 4 == 7 || (code >= 0xe0 && code <= 0xe3))
        return PROBE_FLOW_BRANCH;
    if (code == 0xff && (modrm & 0x30) == 0x20)
        return modrm == 0x25 && !opcode->has_segment ? PROBE_FLOW_IMPORT : PROBE_FLOW_INDIRECT;
    return PROBE_FLOW_NEXT;
}

struct probe_instruction probe_code_decode(const uint8_t *bytes, size_t size)
{
    uint8_t padded[2 * INSTRUCTION_BYTES_MAX] = {0}; /* so that reading ahead needs no checks */
    size = MIN(size, INSTRUCTION_BYTES_MAX);
    memcpy(padded, bytes, size);
    struct opcode opcode = find_opcode(padded, padded + size);
    int form = form_of(&opcode);
    if (form == '-')
        return (struct probe_instruction){0};
    const uint8_t *operands = opcode.at + 1;
    size_t length = (size_t)(operands - padded) + immediate_size(&opcode, form) +
                    (strchr("mbZt", form) ? address_size(operands) : 0);
    if (length > size)
        return (struct probe_instruction){0};

    struct probe_instruction instruction = {.size = length, .flow = flow_of(&opcode)};
    instruction.adds = !opcode.map && (*opcode.at | 2) == 3 && *operands >> 6 == 3;
    if (instruction.flow == PROBE_FLOW_JUMP || instruction.flow == PROBE_FLOW_BRANCH) {
        int32_t displacement = *operands < 128 ? *operands : *operands - 256;
        if (form == '4')
            memcpy(&displacement, operands, sizeof displacement);
        instruction.distance = (int64_t)length + displacement;
    }
    return instruction;
}

/* MOV and XCHG with RSP as a destination. */
bool probe_code_may_switch_stacks(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i + 3 <= size; i++) {
        uint8_t rex = bytes[i], code = bytes[i + 1], modrm = bytes[i + 2];
        bool in_reg = (rex & 0xfc) == 0x48 && (modrm & 0x38) == 0x20;
        bool in_rm = (rex & 0xf9) == 0x48 && (modrm & 0xc7) == 0xc4;
        if ((code == 0x8b && in_reg) || (code == 0x89 && in_rm) ||
            (code == 0x87 && (in_reg || in_rm)))
            return true;
    }
    return false;
}
#else
/* A signed field of `bits` from bit `low` up, which counts instructions. */
static int64_t distance_in(uint32_t word, unsigned low, unsigned bits)
{
    return (int64_t)((int32_t)(word << (32 - low - bits)) >> (32 - bits)) * 4;
}

struct probe_instruction probe_code_decode(const uint8_t *bytes, size_t size)
{
    uint32_t word;
    if (size < sizeof word)
        return (struct probe_instruction){0};
    memcpy(&word, bytes, sizeof word);
    struct probe_instruction instruction = {.size = sizeof word, .adds = word >> 24 == 0x8b};
    if ((word & 0xfffffc1f) == 0xd65f0000) { /* ret */
        instruction.flow = PROBE_FLOW_RETURN;
    } else if ((word & 0xfebf0000) == 0xd61f0000) { /* br; braa, retaa and the like */
        instruction.flow = PROBE_FLOW_INDIRECT;
    } else if (word >> 26 == 5) { /* b */
        instruction.flow = PROBE_FLOW_JUMP;
        instruction.distance = distance_in(word, 0, 26);
    } else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { /* b.cond, cbz, tbz */
        instruction.flow = PROBE_FLOW_BRANCH;
        instruction.distance = distance_in(word, 5, word & 1 << 25 ? 14 : 19);
    }
    return instruction;
}

/* MOV to SP, from any register but the frame pointer. */
bool probe_code_may_switch_stacks(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i + 4 <= size; i += 4) {
        uint32_t word;
        memcpy(&word, bytes + i, sizeof word);
        if ((word & 0xfffffc1f) == 0x9100001f && (word >> 5 & 31) != 29)
            return true;
    }
    return false;
}
#endif
