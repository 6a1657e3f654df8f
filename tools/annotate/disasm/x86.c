/* The effects of x86-64 instructions. Operands are in AT&T's order: the destination is last. */
#include <string.h>

#include "annotate/disasm/effects.h"

/* What the names of x86-64's instructions and registers say about their effects. */

const char X86_NO_EFFECT[] = "nop endbr* fnop pause vzeroupper";
/* These do not change their last operand. */
const char X86_ONLY_READ[] =
    "cmp test bt push call jmp ljmp lcall ptest vptest vtestp* comis* ucomis* vcomis* vucomis* "
    "kortest* ktest* mul div idiv prefetch* clflush* clwb ldmxcsr vldmxcsr xrstor* fxrstor* "
    "pcmpestr* pcmpistr* vpcmpestr* vpcmpistr* cmpsb cmpsw cmpsq scas* out*";
/* These replace theirs, whatever it held. So do most of AVX's, which begin with v or k. */
const char X86_REPLACE[] =
    "mov* lea pop set* lods* stos* popcnt lzcnt tzcnt andn bextr bls* bzhi mulx pdep pext rorx "
    "sarx shlx shrx pmov* pshufd pshufhw pshuflw pextr* extractps pabs* cvtt* cvtdq* cvtp* "
    "cvtsd2si cvtss2si sqrtp* rcpps rsqrtps roundp* lddqu rdrand rdseed stmxcsr xsave* fxsave* "
    "aesimc aeskeygenassist phminposuw";
/* The exceptions to that: they keep a part of a register, or add to it. */
const char X86_MERGE[] =
    "movlp* movhp* movlhps movhlps vfm* vfnm* vpternlog* vpermi2* vpermt2* vpdp* vpmadd52* "
    "vgather* vpgather* vfixupimm* vpshldv* vpshrdv*";
/* With one register for both sources, the result is a constant, and processors do not wait. */
const char X86_CONSTANT_IF_SAME[] =
    "xor sub pxor xorp* vpxor* vxorp* psubb psubw psubd psubq vpsubb vpsubw vpsubd vpsubq pcmpgt* "
    "vpcmpgt* pcmpeq* vpcmpeq*";
const char X86_READ_FLAGS[] = "adc adcx adox sbb rcl rcr cmc cmov* fcmov* set* lahf pushf*";
const char X86_WRITE_FLAGS[] =
    "add adc adcx adox sub sbb and andn or xor neg inc dec cmp test bt btc btr bts bsf bsr sal sar "
    "shl shr shld shrd rol ror rcl rcr mul imul div idiv xadd cmpxchg* popcnt lzcnt tzcnt bextr "
    "bls* bzhi ptest vptest vtestp* comis* ucomis* vcomis* vucomis* kortest* ktest* pcmpestr* "
    "pcmpistr* vpcmpestr* vpcmpistr* fcomi* fucomi* clc stc cmc sahf popf* rdrand rdseed scas* "
    "cmpsb cmpsw cmpsq xtest";

/* 0 for a register that has no bit, such as rip. */
static register_bits x86_register_bit(const char *name)
{
    static const char *const GENERAL[] = {
        "rax eax ax al ah", "rcx ecx cx cl ch", "rdx edx dx dl dh", "rbx ebx bx bl bh",
        "rsp esp sp spl",   "rbp ebp bp bpl",   "rsi esi si sil",   "rdi edi di dil"};
    const char *digits = strpbrk(name, "0123456789");
    for (unsigned i = 0; !digits && i < ARRAY_LENGTH(GENERAL); i++)
        if (mnemonic_in(name, GENERAL[i]))
            return register_bit(i);
    if (!digits)
        return 0;
    unsigned number = strtoul(digits, NULL, 10) % 32;
    return *name == 'r'                          ? register_bit(number)
           : mnemonic_in(name, "xmm* ymm* zmm*") ? register_bit(X86_FIRST_VECTOR + number)
           : *name == 'k'                        ? register_bit(X86_FIRST_MASK + number)
           : *name == 'm'                        ? register_bit(X86_FIRST_MMX + number)
                                                 : 0;
}

/* The registers that are named from `text` up to `end`. */
static register_bits registers_in(const char *text, const char *end)
{
    register_bits registers = 0;
    for (; text < end; text++) {
        if (*text != '%')
            continue;
        char *name = xstrndup(text + 1, strspn(text + 1, "abcdefghijklmnopqrstuvwxyz0123456789"));
        registers |= x86_register_bit(name);
        free(name);
    }
    return registers;
}

/* The destination follows the last comma that is outside brackets. */
static const char *last_operand(const char *operands)
{
    const char *last = operands;
    bool inside = false;
    for (const char *at = operands; *at; at++) {
        inside = *at == '(' || (inside && *at != ')');
        last = *at == ',' && !inside ? at + 1 : last;
    }
    return last;
}

void x86_text_effects(struct instruction *instruction)
{
    const char *text = instruction->assembly, *end = text + strlen(text);
    const char *operands = strchrnul(text, ' '), *last = last_operand(operands);
    const char *mask = strchrnul(last, '{');
    char *name = xstrndup(text, operands - text);
    bool written = !mnemonic_in(name, X86_ONLY_READ);
    bool is_vector = *name == 'v' || *name == 'k';
    register_bits destination = registers_in(last, mask);
    /* A mask that is written through another is cleared elsewhere; a vector keeps its lanes. */
    bool keeps = !is_vector || mnemonic_in(name, X86_MERGE) ||
                 (*mask && !strstr(mask, "{z}") && strncmp(last, "%k", 2) != 0);
    instruction->reads |= registers_in(operands, last) | registers_in(mask, end);
    if (written && strchr(last, '(')) {
        instruction->stores = true;
        instruction->loads = !is_vector;
    } else if (written) {
        instruction->writes = destination;
    }
    if (!written || keeps)
        instruction->reads |= destination;
    if (mnemonic_in(name, X86_WRITE_FLAGS))
        instruction->writes |= register_bit(REGISTER_FLAGS);
    free(name);
}

/* What the operands add to that. */

#ifdef HAVE_CAPSTONE
/* The general registers, by their number in the encoding. */
enum {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
};

static register_bits bit_of(csh handle, unsigned id)
{
    const char *name = id ? cs_reg_name(handle, id) : NULL;
    return name ? x86_register_bit(name) : 0;
}

static enum flow flow_of(const char *name)
{
    return mnemonic_in(name, "jmp ljmp")                      ? FLOW_JUMP
           : mnemonic_in(name, "j* loop* xbegin")             ? FLOW_CONDITIONAL
           : mnemonic_in(name, "call lcall")                  ? FLOW_CALL
           : mnemonic_in(name, "ret* iret* ud2 ud2b ud1 hlt") ? FLOW_RETURN
                                                              : FLOW_NEXT;
}

struct use {
    bool read, written;
};

static struct use use_of_last(const char *name, const cs_x86 *x86, size_t count, bool merges)
{
    const cs_x86_op *last = &x86->operands[count - 1];
    bool in_memory = last->type == X86_OP_MEM;
    if (*name == 'f' && !mnemonic_in(name, "fxsave*")) {
        bool stores = mnemonic_in(name, "fst* fist* fnst* fbstp fnsave");
        return (struct use){!stores, stores};
    }
    if (mnemonic_in(name, X86_ONLY_READ) || (count == 1 && mnemonic_in(name, "imul")))
        return (struct use){.read = true};
    bool replaces = mnemonic_in(name, X86_REPLACE) || *name == 'v' || *name == 'k' ||
                    (count == 3 && mnemonic_in(name, "imul"));
    if (in_memory)
        return (struct use){!replaces, true};
    /* A write to 8 or 16 bits keeps the rest; one to 32 bits clears it. */
    bool partial = last->size < 4 && *name != 'k' && *name != 'v';
    merges |= mnemonic_in(name, X86_MERGE) ||
              (mnemonic_in(name, "movss movsd") && x86->operands[0].type == X86_OP_REG);
    return (struct use){!replaces || partial || merges, true};
}

static void add_operand(csh handle, const cs_x86_op *operand, struct use use,
                        struct instruction *instruction)
{
    if (operand->type == X86_OP_REG) {
        register_bits bit = bit_of(handle, operand->reg);
        instruction->reads |= use.read ? bit : 0;
        instruction->writes |= use.written ? bit : 0;
    } else if (operand->type == X86_OP_MEM) {
        instruction->addresses |=
            bit_of(handle, operand->mem.base) | bit_of(handle, operand->mem.index);
        instruction->loads |= use.read;
        instruction->stores |= use.written;
    }
}

static bool gives_constant(const char *name, const cs_x86 *x86)
{
    const cs_x86_op *a = &x86->operands[0], *b = &x86->operands[1];
    return x86->op_count >= 2 && a->type == X86_OP_REG && b->type == X86_OP_REG &&
           a->reg == b->reg && a->size >= 4 && mnemonic_in(name, X86_CONSTANT_IF_SAME);
}

static void add_operands(csh handle, const cs_insn *decoded, const char *name,
                         struct instruction *instruction)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    /* AVX-512's mask comes after the destination, which keeps the masked lanes unless {z}. */
    bool masked = strstr(decoded->op_str, "{%k") && x86->op_count > 1;
    bool merges = masked && !strstr(decoded->op_str, "{z}") && !strstr(decoded->op_str, ", %k");
    size_t count = x86->op_count - masked;
    for (size_t i = 0; i < x86->op_count; i++) {
        struct use use = {true,
                          mnemonic_in(name, "xchg xadd") || (i == 1 && mnemonic_in(name, "mulx"))};
        if (i == 1 && mnemonic_in(name, "mulx"))
            use.read = false;
        if (i + 1 == count && instruction->flow == FLOW_NEXT)
            use = use_of_last(name, x86, count, merges);
        add_operand(handle, &x86->operands[i], use, instruction);
    }
    if (!masked && gives_constant(name, x86))
        instruction->reads = 0;
    if (mnemonic_in(name, "lea")) {
        instruction->reads |= instruction->addresses;
        instruction->addresses = 0;
        instruction->loads = false;
    }
}

static void add_stack(const char *name, struct instruction *instruction)
{
    bool pushes = mnemonic_in(name, "push* call enter"), pops = mnemonic_in(name, "pop popf* ret*");
    if (pushes || pops) {
        instruction->addresses |= register_bit(RSP);
        instruction->writes |= register_bit(RSP);
    } else if (mnemonic_in(name, "leave")) {
        pops = true;
        instruction->addresses = instruction->reads = register_bit(RBP);
        instruction->writes = register_bit(RSP) | register_bit(RBP);
    }
    instruction->stores |= pushes;
    instruction->loads |= pops;
}

/* The registers that an instruction uses without naming them. */
static void add_implied(csh handle, const cs_insn *decoded, const char *name,
                        struct instruction *instruction)
{
    const cs_detail *detail = decoded->detail;
    register_bits reads = 0, writes = 0, flags = register_bit(REGISTER_FLAGS);
    for (size_t i = 0; i < detail->regs_read_count; i++)
        reads |= bit_of(handle, detail->regs_read[i]);
    for (size_t i = 0; i < detail->regs_write_count; i++)
        writes |= bit_of(handle, detail->regs_write[i]);
    if (mnemonic_in(name, "cdq cqo"))
        reads = register_bit(RAX), writes = register_bit(RDX);
    else if (mnemonic_in(name, "cmpxchg"))
        reads = writes = register_bit(RAX);
    else if (mnemonic_in(name, "syscall")) /* reads its number, rdi, rsi, rdx, r10, r8 and r9 */
        reads = 0x7c5, writes = register_bit(RAX) | register_bit(RCX) | register_bit(11);
    else if (mnemonic_in(name, "test cmp"))
        writes = 0;
    else if (*name == 'f')
        reads |= register_bit(X87_STACK), writes |= register_bit(X87_STACK);
    if (strncmp(decoded->op_str, "%cl,", 4) == 0)
        reads |= register_bit(RCX);
    if (mnemonic_in(name, X86_READ_FLAGS) ||
        (instruction->flow == FLOW_CONDITIONAL && !mnemonic_in(name, "jrcxz jecxz loop xbegin")))
        reads |= flags;
    instruction->reads |= reads;
    instruction->writes |= writes | (mnemonic_in(name, X86_WRITE_FLAGS) ? flags : 0);
}

static struct formula address_of(csh handle, const cs_insn *decoded, const x86_op_mem *memory)
{
    bool is_relative = memory->base == X86_REG_RIP;
    return (struct formula){FORMULA_SUM, (uint32_t)bit_of(handle, memory->base),
                            (uint32_t)bit_of(handle, memory->index),
                            .shift = memory->scale > 1 ? __builtin_ctz(memory->scale) : 0,
                            .constant = memory->disp +
                                        (is_relative ? decoded->address + decoded->size : 0)};
}

static struct formula formula_of(csh handle, const cs_insn *decoded, const char *name)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *source = &x86->operands[0], *last = &x86->operands[1];
    if (mnemonic_in(name, "cdqe"))
        return (struct formula){FORMULA_SUM, .index = 1 << RAX, .width = 4, .is_signed = true};
    bool is_jump = mnemonic_in(name, "jmp"), extends = mnemonic_in(name, "movsx movsxd movzx");
    bool moves = is_jump || extends || mnemonic_in(name, "mov movabs");
    bool is_signed = mnemonic_in(name, "movsx*");
    if (!is_jump && (x86->op_count != 2 || last->type != X86_OP_REG || last->size < 4))
        return (struct formula){0};

    if (source->type == X86_OP_MEM) {
        struct formula formula = address_of(handle, decoded, &source->mem);
        if (!moves || source->mem.segment == X86_REG_FS)
            return mnemonic_in(name, "lea") ? formula : (struct formula){0};
        formula.kind = FORMULA_LOAD;
        formula.width = source->size;
        formula.is_signed = is_signed;
        return formula;
    }
    uint32_t from = source->type == X86_OP_REG ? (uint32_t)bit_of(handle, source->reg) : 0;
    uint32_t to = is_jump ? 0 : (uint32_t)bit_of(handle, last->reg);
    uint64_t number = source->type == X86_OP_IMM ? source->imm : 0;
    if (source->type == X86_OP_REG && !from)
        return (struct formula){0};
    if (extends)
        return (struct formula){FORMULA_SUM, .index = from, .width = source->size, is_signed};
    if (moves)
        return (struct formula){FORMULA_SUM, from, .constant = number};
    if (mnemonic_in(name, "add"))
        return (struct formula){FORMULA_SUM, to, from, .constant = number};
    if (mnemonic_in(name, "shl") && !from)
        return (struct formula){FORMULA_SUM, .index = to, .shift = number % 64};
    return (struct formula){0};
}

uint64_t x86_effects(csh handle, const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const char *name = cs_insn_name(handle, decoded->id) ?: "";
    /* Capstone gives the vector comparisons, such as cmpltsd, the names of their neighbours. */
    if (mnemonic_in(decoded->mnemonic, "cmp* vcmp* vpcmp*") && strstr(decoded->op_str, "mm"))
        name = decoded->mnemonic;
    if (mnemonic_in(name, X86_NO_EFFECT))
        return 0;
    instruction->flow = flow_of(name);
    if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_RETURN && x86->op_count &&
        x86->operands[0].type == X86_OP_IMM)
        instruction->target = x86->operands[0].imm;
    add_operands(handle, decoded, name, instruction);
    add_implied(handle, decoded, name, instruction);
    add_stack(name, instruction);
    instruction->formula = formula_of(handle, decoded, name);
    instruction->reads |= instruction->addresses;
    for (size_t i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].mem.base == X86_REG_RIP)
            return decoded->address + decoded->size + x86->operands[i].mem.disp;
    return 0;
}
#endif
