#include "annotate/disasm/disassemble.h"

#include <string.h>
#include <sys/param.h>

#include "annotate/disasm/effects.h"

bool mnemonic_in(const char *name, const char *words)
{
    while (*words) {
        const char *rest = name;
        while (*rest && *rest == *words)
            rest++, words++;
        if (*words == '*' || (!*rest && (*words == ' ' || !*words)))
            return true;
        while (*words && *words++ != ' ')
            continue;
    }
    return false;
}

#ifdef HAVE_CAPSTONE
struct disassembler {
    enum architecture architecture;
    csh handle;
    cs_insn *decoded;
};

struct disassembler *disassembler_new(enum architecture architecture, struct error *error)
{
    bool is_x86 = architecture == ARCHITECTURE_X86_64;
    csh handle;
    cs_err failure = is_x86 ? cs_open(CS_ARCH_X86, CS_MODE_64, &handle)
                            : cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle);
    if (failure) {
        error_set(error, 0, "this Capstone cannot read %s code: %s", is_x86 ? "x86-64" : "arm64",
                  cs_strerror(failure));
        return NULL;
    }
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (is_x86)
        cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    struct disassembler *disassembler = xmalloc(sizeof *disassembler);
    *disassembler = (struct disassembler){architecture, handle, cs_malloc(handle)};
    if (!disassembler->decoded)
        out_of_memory();
    return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    cs_free(disassembler->decoded, 1);
    cs_close(&disassembler->handle);
    free(disassembler);
}

static void keep_undecoded(struct instruction *instruction, const uint8_t *bytes, size_t size)
{
    struct text assembly = {0};
    for (size_t i = 0; i < size; i++)
        text_printf(&assembly, "%s0x%02x", i ? "," : ".byte ", bytes[i]);
    instruction->undecoded = true;
    instruction->assembly = assembly.bytes;
    instruction->size = (uint8_t)size;
    memcpy(instruction->bytes, bytes, size);
}

static bool step_over(enum architecture architecture, const uint8_t *bytes, size_t size,
                      struct instruction *instruction)
{
    size_t known = 0;
    uint32_t word;
    if (architecture == ARCHITECTURE_X86_64) {
        known = x86_form_size(bytes, size, &instruction->loads, &instruction->addresses);
        instruction->reads = instruction->addresses;
    } else if (size >= sizeof word) {
        known = sizeof word;
        memcpy(&word, bytes, sizeof word);
        arm64_undecoded_effects(word, instruction);
    }
    keep_undecoded(instruction, bytes, known ?: 1);
    return known > 0;
}

/* Capstone 4 gets the size of some AVX-512 instructions wrong, and takes an index register of
 * others for a vector. */
static bool is_misread(const uint8_t *bytes, size_t size, const cs_insn *decoded)
{
    bool has_memory;
    register_bits addresses;
    if (bytes[0] != 0x62)
        return false;
    const char *memory = strchr(decoded->op_str, '(');
    bool has_vector_index = memory && memchr(memory, 'm', strcspn(memory, ")"));
    return x86_form_size(bytes, size, &has_memory, &addresses) != decoded->size ||
           (has_vector_index && !strstr(decoded->mnemonic, "gather") &&
            !strstr(decoded->mnemonic, "scatter"));
}

bool disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *instruction, uint64_t *data)
{
    bool is_x86 = disassembler->architecture == ARCHITECTURE_X86_64;
    cs_insn *decoded = disassembler->decoded;
    *instruction = (struct instruction){.address = address, .loop = NO_LOOP};
    *data = 0;
    size = MIN(size, sizeof instruction->bytes);
    const uint8_t *next = bytes;
    size_t left = size;
    if (!cs_disasm_iter(disassembler->handle, &next, &left, &address, decoded) ||
        (is_x86 && is_misread(bytes, size, decoded)))
        return step_over(disassembler->architecture, bytes, size, instruction);
    instruction->size = (uint8_t)decoded->size;
    memcpy(instruction->bytes, bytes, decoded->size);
    instruction->assembly =
        xasprintf("%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str);
    *data = (is_x86 ? x86_effects : arm64_effects)(disassembler->handle, decoded, instruction);
    return true;
}
#else
struct disassembler *disassembler_new(enum architecture architecture UNUSED, struct error *error)
{
    error_set(error, 0,
              "cst was built without Capstone, so it cannot read instructions. Install "
              "libcapstone-dev and build it again.");
    return NULL;
}

void disassembler_free(struct disassembler *disassembler UNUSED)
{
}

bool disassemble(struct disassembler *disassembler UNUSED, const uint8_t *bytes UNUSED,
                 size_t size UNUSED, uint64_t address UNUSED,
                 struct instruction *instruction UNUSED, uint64_t *data UNUSED)
{
    abort(); /* there is no disassembler to pass */
}
#endif
