/* What the names of x86-64's instructions and registers say about their effects. */
#include <string.h>

#include "annotate/disasm/effects.h"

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

register_bits x86_register_bit(const char *name)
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
