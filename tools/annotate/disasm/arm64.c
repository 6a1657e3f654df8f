/* The effects of arm64 instructions. The destination is first; only loads and stores use memory. */
#include <string.h>

#include "annotate/disasm/effects.h"

enum {
    ZERO_REGISTER = 31
};

static register_bits general(uint32_t field)
{
    return (field & 31) == ZERO_REGISTER ? 0 : register_bit(field & 31);
}

/* Capstone 4 ends at Armv8.0. Of what came later, the atomic instructions matter to a profile, and
 * the returns to the flow. */
void arm64_undecoded_effects(uint32_t word, struct instruction *instruction)
{
    bool modifies = (word & 0x3f200c00) == 0x38200000; /* ldadd, swp and the like; ldapr */
    bool compares = (word & 0x3fa07c00) == 0x08a07c00; /* cas */
    if (modifies || compares) {
        instruction->loads = true;
        instruction->stores = compares || (word & 0xf000) != 0xc000;
        instruction->addresses = register_bit(word >> 5 & 31);
        instruction->reads =
            instruction->addresses | general(word >> 16) | (compares ? general(word) : 0);
    } else if ((word & 0xfffffbff) == 0xd65f0bff || word >> 16 == 0) { /* retaa, retab; udf */
        instruction->flow = FLOW_RETURN;
    } else if ((word & 0xfedff800) == 0xd61f0800) { /* braa, blraa and the like */
        instruction->flow = word & 1 << 21 ? FLOW_CALL : FLOW_JUMP;
    }
}

#ifdef HAVE_CAPSTONE
static const char ONLY_READ[] = "cmp cmn tst ccmp ccmn fcmp* fccmp* prf* msr dc ic at tlbi sys";
static const char ATOMIC[] = "ldadd* ldclr* ldeor* ldset* ldsmax* ldsmin* ldumax* ldumin* swp*";
static const char ATOMIC_STORE[] = "stadd* stclr* steor* stset* stsmax* stsmin* stumax* stumin*";
/* These keep a part of their destination, or add to it. */
static const char MERGE[] =
    "movk bfi bfm bfc bfxil ins bsl bit bif tbx sli sri mla mls fmla* fmls* smlal* smlsl* umlal* "
    "umlsl* sqdmlal* sqdmlsl* saba* uaba* sadalp uadalp ssra usra srsra ursra sdot udot xtn2 "
    "sqxtn2 uqxtn2 sqxtun2 shrn2 rshrn2 fcvtn2 addhn2 subhn2 aese aesd sha1c sha1m sha1p sha1su* "
    "sha256* cas*";
static const char READ_FLAGS[] =
    "b.* csel cset csetm csinc csinv csneg cinc cinv cneg fcsel ccmp ccmn fccmp* adc* sbc* ngc*";
static const char WRITE_FLAGS[] =
    "cmp cmn tst ccmp ccmn fcmp* fccmp* adds subs ands bics adcs sbcs negs ngcs";

static register_bits bit_of(csh handle, unsigned id)
{
    const char *name = id ? cs_reg_name(handle, id) : NULL;
    if (!name)
        return 0;
    if (name[1] >= '0' && name[1] <= '9' && strchr("wxbhsdqvz", *name))
        return register_bit(strtoul(name + 1, NULL, 10) +
                            (strchr("wx", *name) ? 0 : ARM64_FIRST_VECTOR));
    return mnemonic_in(name, "sp wsp") ? register_bit(ARM64_STACK)
           : mnemonic_in(name, "lr")   ? register_bit(ARM64_LINK)
           : mnemonic_in(name, "fp")   ? register_bit(ARM64_LINK - 1)
                                       : 0;
}

static enum flow flow_of(const char *name)
{
    return mnemonic_in(name, "b br bra*")                ? FLOW_JUMP
           : mnemonic_in(name, "b.* cbz cbnz tbz tbnz")  ? FLOW_CONDITIONAL
           : mnemonic_in(name, "bl blr*")                ? FLOW_CALL
           : mnemonic_in(name, "ret* eret* brk udf hlt") ? FLOW_RETURN
                                                         : FLOW_NEXT;
}

/* `index` counts the registers before the memory operand, if there is one. */
static bool is_written(const char *name, size_t index, enum flow flow)
{
    if (flow != FLOW_NEXT || mnemonic_in(name, ONLY_READ))
        return false;
    if (mnemonic_in(name, ATOMIC))
        return index == 1;
    if (mnemonic_in(name, "st*")) /* an exclusive store says whether it worked */
        return index == 0 && mnemonic_in(name, "stx* stlx*");
    return index == 0 || mnemonic_in(name, "ld*");
}

static void add_operands(csh handle, const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *arm64 = &decoded->detail->arm64;
    const char *name = decoded->mnemonic;
    bool past_memory = false;
    for (size_t i = 0; i < arm64->op_count; i++) {
        const cs_arm64_op *operand = &arm64->operands[i];
        if (operand->type == ARM64_OP_MEM) {
            register_bits base = bit_of(handle, operand->mem.base);
            instruction->addresses = base | bit_of(handle, operand->mem.index);
            /* [x0, #8]! and [x0], #8 both move x0. */
            if (strchr(decoded->op_str, '!') || i + 1 < arm64->op_count)
                instruction->writes |= base;
            past_memory = true;
        } else if (operand->type == ARM64_OP_REG) {
            register_bits bit = bit_of(handle, operand->reg);
            bool written = !past_memory && is_written(name, i, instruction->flow);
            bool keeps = operand->vector_index >= 0 || mnemonic_in(name, MERGE) ||
                         (mnemonic_in(name, "orr bic") && arm64->operands[1].type == ARM64_OP_IMM);
            instruction->writes |= written ? bit : 0;
            instruction->reads |= !written || keeps ? bit : 0;
        }
    }
}

static struct formula load_of(csh handle, const cs_insn *decoded, const cs_arm64_op *memory)
{
    const char *name = decoded->mnemonic;
    return (struct formula){FORMULA_LOAD,
                            (uint32_t)bit_of(handle, memory->mem.base),
                            (uint32_t)bit_of(handle, memory->mem.index),
                            .shift = (uint8_t)memory->shift.value,
                            .width = mnemonic_in(name, "ldrb ldrsb")                         ? 1
                                     : mnemonic_in(name, "ldrh ldrsh")                       ? 2
                                     : mnemonic_in(name, "ldrsw") || *decoded->op_str == 'w' ? 4
                                                                                             : 8,
                            .is_signed = mnemonic_in(name, "ldrs*"),
                            .constant = (uint64_t)memory->mem.disp};
}

static struct formula formula_of(csh handle, const cs_insn *decoded)
{
    const cs_arm64 *arm64 = &decoded->detail->arm64;
    const char *name = decoded->mnemonic;
    if (!arm64->op_count || !strchr("wx", *decoded->op_str))
        return (struct formula){0};
    const cs_arm64_op *last = &arm64->operands[arm64->op_count - 1];
    if (last->type == ARM64_OP_MEM && mnemonic_in(name, "ldr*") && !strchr(decoded->op_str, '!'))
        return load_of(handle, decoded, last);
    if (last->shift.type != ARM64_SFT_INVALID && last->shift.type != ARM64_SFT_LSL)
        return (struct formula){0};
    uint32_t from = last->type == ARM64_OP_REG ? (uint32_t)bit_of(handle, last->reg) : 0;
    uint64_t number = last->type == ARM64_OP_IMM ? (uint64_t)last->imm << last->shift.value : 0;
    if (!from && last->type != ARM64_OP_IMM)
        return (struct formula){0};
    if (mnemonic_in(name, "br mov movz adr adrp"))
        return (struct formula){FORMULA_SUM, from, .constant = number};
    if (arm64->op_count < 2 || last[-1].type != ARM64_OP_REG)
        return (struct formula){0};

    struct formula formula = {.base = (uint32_t)bit_of(handle, last[-1].reg), .constant = number};
    if (mnemonic_in(name, "add")) {
        formula.kind = FORMULA_SUM;
        formula.index = from;
        formula.shift = from ? (uint8_t)last->shift.value : 0;
        /* uxtb, uxth, uxtw and uxtx are followed by their signed forms. */
        formula.width = last->ext ? 1 << (last->ext - ARM64_EXT_UXTB) % 4 : 0;
        formula.is_signed = last->ext >= ARM64_EXT_SXTB;
    } else if (!from && mnemonic_in(name, "and cmp")) {
        formula.kind = *name == 'a' ? FORMULA_MASK : FORMULA_COMPARE;
    }
    return formula;
}

uint64_t arm64_effects(csh handle, const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *arm64 = &decoded->detail->arm64;
    const char *name = decoded->mnemonic;
    instruction->flow = flow_of(name);
    add_operands(handle, decoded, instruction);
    instruction->formula = formula_of(handle, decoded);
    bool atomic =
        mnemonic_in(name, ATOMIC) || mnemonic_in(name, ATOMIC_STORE) || mnemonic_in(name, "cas*");
    instruction->loads = atomic || mnemonic_in(name, "ld* prf*");
    instruction->stores = atomic || mnemonic_in(name, "st*");
    instruction->reads |= instruction->addresses;
    if (mnemonic_in(name, READ_FLAGS))
        instruction->reads |= register_bit(REGISTER_FLAGS);
    if (mnemonic_in(name, WRITE_FLAGS))
        instruction->writes |= register_bit(REGISTER_FLAGS);
    if (instruction->flow == FLOW_CALL)
        instruction->writes |= register_bit(ARM64_LINK);
    if (mnemonic_in(name, "ret*") && !arm64->op_count)
        instruction->reads |= register_bit(ARM64_LINK);
    const cs_arm64_op *last = arm64->op_count ? &arm64->operands[arm64->op_count - 1] : NULL;
    if (!last || last->type != ARM64_OP_IMM || instruction->flow == FLOW_RETURN)
        return 0;
    if (instruction->flow != FLOW_NEXT)
        instruction->target = last->imm;
    return mnemonic_in(name, "adr") ? last->imm : 0;
}
#endif
