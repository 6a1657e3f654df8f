/* Names for code that only jumps elsewhere, found by decoding the jump.
 *
 * Linkers lay out their stubs in many ways, but every stub jumps through a slot, and the
 * relocation that fills the slot says for which function. */
#include <string.h>

#include "stacks/symbols/recovered.h"

enum {
    STUB_BYTES = 16,
    WRAPPER_BYTES_MAX = 64
};

struct code {
    const uint8_t *bytes;
    uint64_t address, size;
    int machine;
};

static bool read_code(const struct elf_file *file, const char *section, struct code *code)
{
    GElf_Shdr header;
    GElf_Ehdr elf_header;
    Elf_Data *data = elf_file_data(file, section, &header);
    if (!data || !gelf_getehdr(file->elf, &elf_header))
        return false;
    *code = (struct code){data->d_buf, header.sh_addr, data->d_size, elf_header.e_machine};
    return true;
}

/* Four bytes at an offset, or 0 past the end. */
static uint32_t word_at(const struct code *code, uint64_t at)
{
    uint32_t word = 0;
    if (at < code->size && code->size - at >= sizeof word)
        memcpy(&word, code->bytes + at, sizeof word);
    return word;
}

static uint64_t sign_extend(uint64_t value, int bits)
{
    uint64_t sign = 1ULL << (bits - 1);
    return (value ^ sign) - sign;
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t x86_slot(const struct code *code, uint64_t at)
{
    if (at % 8)
        return 0;
    at += word_at(code, at) == 0xfa1e0ff3 ? 4 : 0;
    at += (word_at(code, at) & 0xff) == 0xf2;
    if ((word_at(code, at) & 0xffff) != 0x25ff)
        return 0;
    return code->address + at + 6 + sign_extend(word_at(code, at + 2), 32);
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset] */
static uint64_t arm64_slot(const struct code *code, uint64_t at)
{
    at += word_at(code, at) == 0xd503245f ? 4 : 0;
    uint32_t adrp = word_at(code, at), load = word_at(code, at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    return ((code->address + at) & ~0xfffULL) + (pages << 12) + (load >> 10 & 0xfff) * 8ULL;
}

/* A relocation without a symbol may name a resolver, which picks the code for this processor. */
static const char *relocation_target(const struct elf_file *file, const GElf_Shdr *section,
                                     const GElf_Rela *relocation, const struct symbols *functions)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info), index = GELF_R_SYM(relocation->r_info);
    if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
        const struct symbol *resolver = symbols_find(functions, relocation->r_addend);
        return resolver ? symbols_name(functions, resolver) : NULL;
    }
    Elf_Scn *table = index ? elf_getscn(file->elf, section->sh_link) : NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!table || !gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
        return NULL;
    return elf_strptr(file->elf, header.sh_link, symbol.st_name);
}

static void find_slots(struct symbols *slots, const struct elf_file *file,
                       const struct symbols *functions)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
            const char *name = relocation_target(file, &header, &relocation, functions);
            if (name && *name)
                symbols_add(slots, relocation.r_offset, relocation.r_offset + 1, name, 0);
        }
    }
    symbols_sort(slots);
}

static void add_stubs(struct symbols *stubs, const struct code *code, const struct symbols *slots)
{
    for (uint64_t at = 0; at < code->size; at += 4) {
        uint64_t address = code->machine == EM_X86_64    ? x86_slot(code, at)
                           : code->machine == EM_AARCH64 ? arm64_slot(code, at)
                                                         : 0;
        if (!address)
            continue;
        /* A stub whose target is unknown still ends the one before it. */
        const struct symbol *slot = symbols_find(slots, address);
        uint64_t size = code->size - at < STUB_BYTES ? code->size - at : STUB_BYTES;
        symbols_add(stubs, code->address + at, code->address + at + (slot ? size : 0),
                    slot ? symbols_name(slots, slot) : "", 0);
    }
}

void symbols_add_plt(struct symbols *stubs, const struct elf_file *file,
                     const struct symbols *functions)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct symbols slots = {0};
    find_slots(&slots, file, functions);
    struct code code;
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++)
        if (read_code(file, sections[i], &code))
            add_stubs(stubs, &code, &slots);
    symbols_free(&slots);
}

/* Where a direct jump or call at this offset would lead, or 0. */
static uint64_t branch_target(const struct code *code, uint64_t at)
{
    uint32_t word = word_at(code, at);
    if (code->machine == EM_X86_64 && (word & 0xfe) == 0xe8)
        return code->address + at + 5 + sign_extend(word_at(code, at + 1), 32);
    if (code->machine == EM_X86_64 && (word & 0xff) == 0xeb)
        return code->address + at + 2 + sign_extend(word >> 8 & 0xff, 8);
    if (code->machine == EM_AARCH64 && at % 4 == 0 && (word & 0x7c000000) == 0x14000000)
        return code->address + at + (sign_extend(word & 0x3ffffff, 26) << 2);
    return 0;
}

void symbols_follow_jumps(struct symbols *functions, const struct elf_file *file,
                          const struct symbols *ranges)
{
    struct code code;
    if (!read_code(file, ".text", &code))
        return;
    struct symbols bodies = {0};
    vector_each (wrapper, &functions->list) {
        if (wrapper->end - wrapper->start > WRAPPER_BYTES_MAX)
            continue;
        for (uint64_t address = wrapper->start; address < wrapper->end; address++) {
            uint64_t target = branch_target(&code, address - code.address);
            const struct symbol *body = symbols_find(ranges, target);
            if (body && body->start == target && !symbols_find(functions, target))
                symbols_add(&bodies, target, body->end, symbols_name(functions, wrapper), 0);
        }
    }
    vector_each (body, &bodies.list)
        symbols_add(functions, body->start, body->end, symbols_name(&bodies, body), 0);
    symbols_sort(functions);
    symbols_free(&bodies);
}
