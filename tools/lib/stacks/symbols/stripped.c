/* What is left of a stripped file's functions: their unwind entries, Go's own table, and the
 * compressed symbols that some distributions leave in it. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/io/file.h"
#include "core/debug_file.h"
#include "stacks/symbols/recovered.h"

/* The size of a pointer in one of .eh_frame's encodings; 0 for those of no fixed size. */
static size_t encoded_size(uint8_t encoding, size_t pointer_size)
{
    const size_t sizes[8] = {[DW_EH_PE_absptr] = pointer_size,
                             [DW_EH_PE_udata2] = 2,
                             [DW_EH_PE_udata4] = 4,
                             [DW_EH_PE_udata8] = 8};
    return sizes[encoding & 7];
}

static uint64_t read_encoded(const uint8_t *bytes, size_t size, bool is_signed)
{
    uint64_t value = 0, sign = 1ULL << (8 * size - 1);
    memcpy(&value, bytes, size);
    return is_signed ? (value ^ sign) - sign : value;
}

/* Each letter of a CIE's augmentation has its data in turn. That of R is the encoding. */
static uint8_t address_encoding(const Dwarf_CIE *cie, size_t pointer_size)
{
    size_t at = 0;
    for (const char *letter = cie->augmentation; *letter && at < cie->augmentation_data_size;
         letter++) {
        if (*letter == 'R')
            return cie->augmentation_data[at];
        if (*letter == 'P')
            at += 1 + encoded_size(cie->augmentation_data[at], pointer_size);
        else if (*letter == 'L')
            at++;
    }
    return DW_EH_PE_absptr;
}

void symbols_add_unwind_ranges(struct symbols *symbols, const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Data *data = elf_file_data(file, ".eh_frame", &header);
    const unsigned char *ident = (const unsigned char *)elf_getident(file->elf, NULL);
    if (!data || !ident)
        return;
    size_t pointer_size = ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off next, unused, common_at = data->d_size;
    uint8_t encoding = 0;
    for (Dwarf_Off at = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0; at = next) {
        if (dwarf_cfi_cie_p(&entry) || entry.fde.CIE_pointer >= data->d_size)
            continue;
        if (entry.fde.CIE_pointer != common_at) { /* most share the CIE of the one before */
            if (dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &common) != 0 ||
                !dwarf_cfi_cie_p(&common))
                continue;
            common_at = entry.fde.CIE_pointer;
            encoding = address_encoding(&common.cie, pointer_size);
        }
        size_t size = encoded_size(encoding, pointer_size);
        if (!size || entry.fde.end - entry.fde.start < (ptrdiff_t)(2 * size))
            continue;
        uint64_t start = read_encoded(entry.fde.start, size, encoding & DW_EH_PE_signed);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf);
        uint64_t length = read_encoded(entry.fde.start + size, size, false);
        if (length)
            symbols_add(symbols, start, start + length, "", 0);
    }
}

/* Linkers mark the bounds of Go's code with entries such as "go:textfipsstart". C's code may follow
 * one of those, and is none of its own. */
void symbols_add_go(struct symbols *symbols, const struct go_table *table)
{
    struct go_function function;
    for (size_t i = 0; table && go_table_function(table, i, &function); i++)
        if (*function.name && !has_prefix(function.name, "go:"))
            symbols_add(symbols, function.start, function.end, function.name, 0);
}

bool symbols_add_embedded(struct symbols *symbols, const struct elf_file *file)
{
    GElf_Shdr header;
    struct elf_file *embedded = debug_file_embedded(file);
    if (!embedded)
        return !elf_file_section(file, ".gnu_debugdata", &header);
    symbols_add_elf(symbols, embedded);
    elf_file_close(embedded);
    return true;
}
