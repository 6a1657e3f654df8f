#include "core/uprobes/returns.h"

#include <elf.h>
#include <string.h>
#include <sys/utsname.h>

#include "core/uprobes/code.h"

enum {
    CALLEES_MAX = 8 /* each slows the program, whoever calls it */
};

/* One way out of a function. */
struct exit {
    uint64_t address;
    enum probe_exit kind;
    uint64_t callee; /* of a tail call, or 0 if it is not in this file */
};

struct walk {
    struct probe_file *file;
    VECTOR(const struct probe_symbol *) parts; /* the function, and the cold parts split off it */
    VECTOR(struct exit) exits;
    bool incomplete, has_tail_call;
};

static void add_exit(struct walk *walk, uint64_t address, enum probe_exit kind, uint64_t callee)
{
    vector_push(&walk->exits, (struct exit){address, kind, callee});
    walk->has_tail_call |= kind == EXIT_TAIL_CALL;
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
        add_exit(walk, address, EXIT_TAIL_CALL, owner ? target : 0);
    else /* a probe on a branch would also fire when the branch is not taken */
        walk->incomplete = true;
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
            add_exit(walk, address, EXIT_RETURN_INSTRUCTION, 0);
        else if (current.flow == PROBE_FLOW_IMPORT)
            add_exit(walk, address, EXIT_TAIL_CALL, 0);
        else if (current.flow == PROBE_FLOW_JUMP || current.flow == PROBE_FLOW_BRANCH)
            follow_jump(walk, address, current);
        else if (current.flow == PROBE_FLOW_INDIRECT && !previous.adds)
            walk->incomplete = true;
    }
    free(code);
    return at == part->size;
}

/* The caller frees walk.exits. */
static struct walk walk_function(struct probe_file *file, uint64_t address)
{
    struct walk walk = {.file = file};
    const struct probe_symbol *function = probe_file_function_at(file, address);
    bool decoded = function && function->address == address;
    if (decoded)
        vector_push(&walk.parts, function);
    for (size_t i = 0; i < walk.parts.count && decoded; i++)
        decoded = walk_part(&walk, walk.parts.items[i]);
    if (!decoded) {
        walk.exits.count = 0;
        walk.incomplete = true;
    }
    vector_free(&walk.parts);
    return walk;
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

/* On x86-64, Linux 6.11 made the trampoline enter the kernel by a system call. Until 6.14 seccomp
 * saw that call, so the filter of a container or a service could kill the program for it. */
static bool trampoline_is_harmless(void)
{
    struct utsname system;
    return uname(&system) == 0 &&
           (strcmp(system.machine, "x86_64") != 0 || strverscmp(system.release, "6.11") < 0 ||
            strverscmp(system.release, "6.14") >= 0);
}

struct search {
    struct probe_file *file;
    struct probe_returns *returns;
    uint64_t callees[CALLEES_MAX];
    size_t callee_count, callee_limit;
};

static void add_site(struct search *search, uint64_t address, enum probe_exit exit, bool in_callee)
{
    struct probe_site site = {.offset = probe_file_offset(search->file, address, PF_X),
                              .exit = exit,
                              .in_callee = in_callee};
    vector_each (known, &search->returns->sites)
        if (known->offset == site.offset && known->in_callee == in_callee &&
            (known->exit == EXIT_CALLEE_ENTRY) == (exit == EXIT_CALLEE_ENTRY))
            return;
    vector_push(&search->returns->sites, site);
}

/* False if there is no room for it. */
static bool add_callee(struct search *search, uint64_t callee)
{
    for (size_t i = 0; i < search->callee_count; i++)
        if (search->callees[i] == callee)
            return true;
    if (search->callee_count == search->callee_limit)
        return false;
    search->callees[search->callee_count++] = callee;
    return true;
}

static void add_exits(struct search *search, const struct walk *walk, bool in_callee)
{
    vector_each (exit, &walk->exits) {
        bool followed = exit->callee && add_callee(search, exit->callee);
        add_site(search, exit->address, followed ? EXIT_FOLLOWED_CALL : exit->kind, in_callee);
    }
    search->returns->incomplete |= walk->incomplete;
}

void probe_returns_find(struct probe_file *file, uint64_t address, bool follow_tail_calls,
                        struct probe_returns *returns)
{
    struct search search = {file, returns, .callee_limit = follow_tail_calls ? CALLEES_MAX : 0};
    struct walk walk = walk_function(file, address);
    if ((walk.has_tail_call || walk.incomplete) && trampoline_is_harmless() &&
        keeps_its_stack(file))
        add_site(&search, address, EXIT_TRAMPOLINE, false);
    else
        add_exits(&search, &walk, false);
    vector_free(&walk.exits);
    for (size_t i = 0; i < search.callee_count; i++) {
        walk = walk_function(file, search.callees[i]);
        add_exits(&search, &walk, true);
        vector_free(&walk.exits);
    }
    for (size_t i = 0; i < search.callee_count; i++)
        add_site(&search, search.callees[i], EXIT_CALLEE_ENTRY, true);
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
