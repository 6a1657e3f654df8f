/* USDT probes: each site is a no-op instruction, with a note that tells where its arguments are. */
#include <ctype.h>
#include <elf.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "core/uprobes/lookup.h"

enum {
    NOTE_TYPE_STAPSDT = 3
};

/* The DWARF number of a register of any width, or -1. */
static int register_number(const char *name, size_t length)
{
#if defined(__x86_64__)
    static const char *const names[] = {
        " rax eax ax al ah ", " rdx edx dx dl dh ", " rcx ecx cx cl ch ", " rbx ebx bx bl bh ",
        " rsi esi si sil ",   " rdi edi di dil ",   " rbp ebp bp bpl ",   " rsp esp sp spl "};
    char word[8];
    snprintf(word, sizeof word, " %.*s ", (int)length, name);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (strstr(names[i], word))
            return (int)i;
    bool numbered = name[0] == 'r';
#else
    if (length == 2 && strncmp(name, "sp", 2) == 0)
        return REGISTER_SP;
    bool numbered = name[0] == 'x' || name[0] == 'w';
#endif
    long number = numbered && isdigit((unsigned char)name[1]) ? strtol(name + 1, NULL, 10) : -1;
    return number < REGISTER_PC ? (int)number : -1;
}

/* Takes a register's name, which `ending` must follow. */
static bool take_register(const char *text, const char *ending, struct probe_operand *operand)
{
    text += *text == '%';
    size_t length = strcspn(text, ",)]");
    int number = register_number(text, length);
    operand->base = number;
    return number >= 0 && strncmp(text + length, ending, strlen(ending)) == 0;
}

static void parse_place(const char *text, struct probe_operand *operand)
{
    char *end;
    const char *digits = text + (*text == '$');
    operand->number = (int64_t)strtoull(digits, &end, 0);
    if (end != digits && !*end) {
        /* On x86 a number without a dollar is an address. */
        if (*text == '$' || REGISTER_SP != 7)
            operand->place = OPERAND_CONSTANT;
    } else if (*end == '(') {
        if (take_register(end + 1, ")", operand))
            operand->place = OPERAND_MEMORY;
    } else if (*text == '[') {
        const char *comma = strchr(text, ',');
        operand->number = comma ? strtoll(comma + 1, &end, 0) : 0;
        if (take_register(text + 1, comma ? "," : "]", operand) && (!comma || *end == ']'))
            operand->place = OPERAND_MEMORY;
    } else if (!strchr(text, '(') && take_register(text, "", operand)) {
        operand->place = OPERAND_REGISTER;
        operand->number = text[strlen(text) - 1] == 'h' ? 8 : 0;
    }
}

struct probe_operand probe_operand_parse(const char *text)
{
    char *end;
    long size = strtol(text, &end, 10);
    struct probe_operand operand = {.is_signed = size < 0};
    /* A floating-point argument has an f before the @. */
    if (*end != '@' || size < -8 || size > 8 || size == 0)
        return operand;
    operand.size_bytes = labs(size);
    parse_place(end + 1, &operand);
    return operand;
}

/* Spaces part the arguments, except for one after a comma. */
static void parse_operands(const char *text, struct probe_site *site)
{
    while (*(text += strspn(text, " ")) && site->operand_count < PROBE_FIELDS_MAX) {
        size_t length = 1;
        while (text[length] && (text[length] != ' ' || text[length - 1] == ','))
            length++;
        char *one = xstrndup(text, length);
        site->operands[site->operand_count++] = probe_operand_parse(one);
        free(one);
        text += length;
    }
}

struct search {
    const struct probe_file *file;
    const char *pattern;
    struct probe_list *found;
    size_t notes;
    struct suggestions near;
};

static void consider(const char *bytes, size_t size, void *context)
{
    struct search *search = context;
    struct {
        uint64_t site, base, semaphore;
    } addresses;
    const char *strings[3], *next = bytes + sizeof addresses; /* provider, name, arguments */
    for (size_t i = 0; i < ARRAY_LENGTH(strings); i++, next += strlen(next) + 1) {
        if (next >= bytes + size || !memchr(next, '\0', bytes + size - next))
            return;
        strings[i] = next;
    }
    memcpy(&addresses, bytes, sizeof addresses);
    search->notes++;

    /* If the file was moved after linking, this section moved by as much. */
    uint64_t base = addresses.base;
    probe_file_section(search->file, ".stapsdt.base", &base);
    uint64_t shift = base - addresses.base;
    struct probe_site site = {.offset =
                                  probe_file_offset(search->file, addresses.site + shift, PF_X)};
    if (addresses.semaphore)
        site.semaphore_offset = probe_file_offset(search->file, addresses.semaphore + shift, PF_W);
    site.semaphore_shadowed = probe_file_is_shadowed(search->file, site.semaphore_offset);
    parse_operands(strings[2], &site);

    char *full_name = xasprintf("%s:%s", strings[0], strings[1]);
    const char *spelling = strchr(search->pattern, ':') ? full_name : strings[1];
    if (site.offset && fnmatch(search->pattern, spelling, 0) == 0)
        probe_list_add(search->found, full_name, &site);
    else
        suggestions_consider(&search->near, spelling, full_name);
    free(full_name);
}

int probe_find_usdt(const struct probe_file *file, const char *pattern, struct probe_list *found,
                    struct error *error)
{
    struct search search = {file, pattern, found, .near = {.typed = pattern}};
    elf_file_notes(file->elf, "stapsdt", NOTE_TYPE_STAPSDT, consider, &search);
    if (!search.notes)
        return error_usage(error, "%s has no USDT probes.", file->path);
    if (!found->probes.count)
        return error_usage(error,
                           "no USDT probe '%s' in %s.%s `cst trace --list usdt:%s` shows all.",
                           pattern, file->path, suggestions_sentence(&search.near), file->path);
    return 0;
}
