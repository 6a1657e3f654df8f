#include "core/probe_returns.h"

#include <elf.h>

#include "core/probe_code.h"

struct walk {
    struct probe_file *file;
    VECTOR(const struct probe_symbol *) parts; /* the function, and the cold parts split off it */
    struct probe_returns found;
    bool has_tail_call;
};

static void add_site(struct walk *walk, uint64_t address, enum probe_exit exit)
{
    struct probe_site site = {.offset = probe_file_offset(walk->file, address, PF_X), .exit = exit};
    vector_push(&walk->found.sites, site);
    walk->has_tail_call |= exit == EXIT_TAIL_CALL;
}

static void follow_jump(struct walk *walk, uint64_t address, struct probe_instruction jump)
{
    uint64_t target = address + jump.distance;
    vector_each (part, &walk->parts)
        if (target - (*part)->address < (*part)->size)
            return;
    const struct probe_symbol *owner = probe_file_function_at(walk->file, target);
    bool is_call = (owner && owner->address == target) || probe_file_is_in_plt(walk->file, target);
    if (owner && probe_symbol_is_cold(owner))
        vector_push(&walk->parts, owner);
    else if (is_call && jump.flow == PROBE_FLOW_JUMP)
        add_site(walk, address, EXIT_TAIL_CALL);
    else /* a probe on a branch would also fire when the branch is not taken */
        walk->found.incomplete = true;
}

/* False unless the part is instructions from its first byte to its last. */
static bool walk_part(struct walk *walk, const struct probe_symbol *part)
{
    uint8_t *code = probe_file_code(walk->file, part->address, part->size);
    struct probe_instruction previous = {0}, current;
    size_t at = 0;
    for (; code && (current = probe_code_decode(code + at, part->size - at)).size;
         at += current.size, previous = current) {
        uint64_t address = part->address + at;
        if (current.flow == PROBE_FLOW_RETURN)
            add_site(walk, address, EXIT_RETURN_INSTRUCTION);
        else if (current.flow == PROBE_FLOW_IMPORT)
            add_site(walk, address, EXIT_TAIL_CALL);
        else if (current.flow == PROBE_FLOW_JUMP || current.flow == PROBE_FLOW_BRANCH)
            follow_jump(walk, address, current);
        else if (current.flow == PROBE_FLOW_INDIRECT && !previous.adds)
            walk->found.incomplete = true;
    }
    free(code);
    return at == part->size;
}

/* An exception needs a handler's table, and a coroutine a way to load the stack pointer. Another
 * library than C's, which may be loaded at any time, could have either. */
static bool keeps_its_stack(struct probe_file *file)
{
    static const char *const imports[] = {"dlopen",      "dlmopen",        "dlsym",
                                          "swapcontext", "setcontext",     "sigaltstack",
                                          "backtrace",   "pthread_cancel", "pthread_exit"};
    uint64_t address;
    if (!probe_file_section(file, ".interp", &address) ||
        probe_file_section(file, ".gcc_except_table", &address) ||
        !probe_file_needs_only_libc(file))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(imports); i++)
        if (probe_file_imports(file, imports[i]))
            return false;
    uint64_t size = probe_file_section_size(file, ".text", &address);
    uint8_t *code = probe_file_code(file, address, size);
    bool keeps = code && !probe_code_may_switch_stacks(code, size);
    free(code);
    return keeps;
}

void probe_returns_find(struct probe_file *file, uint64_t address, struct probe_returns *returns)
{
    struct walk walk = {.file = file};
    const struct probe_symbol *function = probe_file_function_at(file, address);
    bool decoded = function && function->address == address;
    if (decoded)
        vector_push(&walk.parts, function);
    for (size_t i = 0; i < walk.parts.count && decoded; i++)
        decoded = walk_part(&walk, walk.parts.items[i]);
    if (!decoded) {
        walk.found.sites.count = 0;
        walk.found.incomplete = true;
    }
    if ((walk.has_tail_call || walk.found.incomplete) && keeps_its_stack(file)) {
        walk.found.sites.count = 0;
        walk.found.incomplete = false;
        add_site(&walk, address, EXIT_TRAMPOLINE);
    }
    vector_each (site, &walk.found.sites)
        vector_push(&returns->sites, *site);
    returns->incomplete |= walk.found.incomplete;
    vector_free(&walk.found.sites);
    vector_free(&walk.parts);
}

bool probe_splits_instruction(struct probe_file *file, uint64_t address)
{
    const struct probe_symbol *function = probe_file_function_at(file, address);
    uint8_t *code = function ? probe_file_code(file, function->address, function->size) : NULL;
    if (!code)
        return false;
    size_t at = 0, wanted = address - function->address;
    for (size_t size = 1; size && at < wanted; at += size)
        size = probe_code_decode(code + at, function->size - at).size;
    free(code);
    return at > wanted;
}
