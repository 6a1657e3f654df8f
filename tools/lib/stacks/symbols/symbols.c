#include "stacks/symbols/symbols.h"

#include <stdio.h>
#include <string.h>

#include "base/search.h"
#include "stacks/symbols/demangle.h"

enum {
    UNSIZED_RANK = 1 << 24
};

void symbols_add(struct symbols *symbols, uint64_t start, uint64_t end, const char *name, int rank)
{
    vector_push(&symbols->list,
                (struct symbol){start, end, (uint32_t)symbols->names.length, rank, false});
    text_add_bytes(&symbols->names, name, strlen(name) + 1);
}

/* libc has several names for most functions. Prefer the one that a program would call: "read"
 * over "__libc_read" and "__GI___libc_read". */
static int rank_of(const char *name, const GElf_Sym *symbol)
{
    int underscores = is_mangled(name) ? 0 : (int)(strspn(name, "_") & 7);
    bool local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    return (symbol->st_size ? 0 : UNSIZED_RANK) | local << 20 | underscores << 16 |
           (int)strnlen(name, 0xffff);
}

/* In C, second names are mostly weak, reserved or old versions. C++'s templates are weak as such.
 */
static bool is_definition(const char *name, const GElf_Sym *symbol)
{
    return GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size &&
           (is_mangled(name) ||
            (GELF_ST_BIND(symbol->st_info) != STB_WEAK && name[0] != '_' && !strchr(name, '@')));
}

/* The end of the section that holds the symbol, if that holds code; else 0. */
static uint64_t end_of_code(const struct elf_file *file, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section))
        return 0;
    return section.sh_flags & SHF_EXECINSTR ? section.sh_addr + section.sh_size : 0;
}

static void add_section(struct symbols *symbols, const struct elf_file *file, Elf_Scn *section,
                        const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    /* In a stripped file, the next symbol may be many functions away. */
    bool complete = header->sh_type == SHT_SYMTAB;
    GElf_Sym symbol;
    if (data)
        vector_reserve(&symbols->list, symbols->list.count + data->d_size / sizeof symbol);
    for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        bool assembly_label = type == STT_NOTYPE;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && !assembly_label) ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(file->elf, header->sh_link, symbol.st_name);
        uint64_t end = symbol.st_value + symbol.st_size;
        if (!symbol.st_size && complete)
            end = end_of_code(file, &symbol);
        /* Labels such as $x and .L1 are the assembler's own. */
        if (!name || !*name || end <= symbol.st_value || (assembly_label && strchr("$.", *name)))
            continue;
        size_t at = symbols->names.length;
        symbols_add(symbols, symbol.st_value, end, name, rank_of(name, &symbol));
        symbols->list.items[symbols->list.count - 1].is_definition = is_definition(name, &symbol);
        char *version = strchr(symbols->names.bytes + at + 1, '@'); /* memcpy@@GLIBC_2.14 */
        if (version && strpbrk(version, "_.") && !strchr(version, '/'))
            *version = '\0';
    }
}

void symbols_add_elf(struct symbols *symbols, const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".symtab", &header);
    if (!section)
        section = elf_file_section(file, ".dynsym", &header);
    if (section)
        add_section(symbols, file, section, &header);
}

/* Lines read "ffffffff81000000 T name" and perhaps "\t[module]". They give no sizes. */
void symbols_add_kernel(struct symbols *symbols, const char *path)
{
    enum {
        FUNCTION_BYTES_MAX = 256 * 1024,
        USUAL_COUNT = 128 * 1024
    };
    FILE *stream = fopen(path, "re");
    if (!stream)
        return;
    char buffer[16 << 10], line[1024];
    setvbuf(stream, buffer, _IOFBF, sizeof buffer); /* /proc asks for reads of only 1 kB */
    vector_reserve(&symbols->list, USUAL_COUNT);
    while (fgets_unlocked(line, sizeof line, stream)) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (!start || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
            continue;
        char *name = rest + 3;
        name[strcspn(name, "\t\n")] = '\0';
        if (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
            symbols_add(symbols, start, start, name, INT16_MAX); /* where the code ends */
        else if (strncmp(name, "__pfx_", 6) != 0)                /* the padding before a function */
            symbols_add(symbols, start, start + FUNCTION_BYTES_MAX, name, (int)strspn(name, "_"));
    }
    fclose(stream);
}

static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *a = first, *b = second;
    return COMPARE(a->start, b->start) ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->name, b->name);
}

/* A radix sort: one stable pass for each digit in which the starts differ, the lowest first. On a
 * large library's symbols it takes a fifth of qsort's time. */
static void sort_by_start(struct symbol *list, size_t count)
{
    enum {
        DIGIT_BITS = 12,
        DIGITS = 1 << DIGIT_BITS
    };
    uint64_t differing = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= list[i].start ^ list[0].start;
        is_sorted &= list[i - 1].start <= list[i].start;
    }
    if (is_sorted)
        return;
    struct symbol *copy = xreallocarray(NULL, count, sizeof *copy);
    for (int shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        uint32_t next[DIGITS + 1] = {0}; /* where the next symbol with each digit goes */
        for (size_t i = 0; i < count; i++)
            next[(list[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        memcpy(copy, list, count * sizeof *copy);
        for (size_t i = 0; i < count; i++)
            list[next[(copy[i].start >> shift) % DIGITS]++] = copy[i];
    }
    free(copy);
}

static void sort_list(struct symbol *list, size_t count)
{
    sort_by_start(list, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && list[end].start == list[first].start)
            end++;
        if (end - first > 1)
            qsort(list + first, end - first, sizeof *list, compare_symbols);
    }
}

void symbols_sort(struct symbols *symbols)
{
    struct symbol *list = symbols->list.items;
    sort_list(list, symbols->list.count);
    size_t kept = 0;
    for (size_t i = 0; i < symbols->list.count; i++) {
        /* A label without a size, inside a function that has one, does not end that function. */
        bool unsized = list[i].rank >= UNSIZED_RANK;
        bool inside =
            kept && list[i].start < list[kept - 1].end && list[kept - 1].rank < UNSIZED_RANK;
        if (!kept || (list[i].start != list[kept - 1].start && !(unsized && inside)))
            list[kept++] = list[i];
        else if (list[i].is_definition && list[kept - 1].is_definition &&
                 list[i].end == list[kept - 1].end)
            vector_push(&symbols->outranked, list[i]);
    }
    symbols->list.count = kept;
    sort_list(symbols->outranked.items, symbols->outranked.count);
}

void symbols_free(struct symbols *symbols)
{
    vector_free(&symbols->list);
    vector_free(&symbols->outranked);
    text_free(&symbols->names);
}

size_t symbols_count_up_to(const struct symbols *symbols, uint64_t address)
{
    return vector_count_up_to(&symbols->list, start, address);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
    const struct symbol *list = symbols->list.items;
    size_t count = symbols_count_up_to(symbols, address);
    return count && address < list[count - 1].end ? &list[count - 1] : NULL;
}

const char *symbols_name(const struct symbols *symbols, const struct symbol *symbol)
{
    return symbols->names.bytes + symbol->name;
}
