/* The binaries that a run has met, each once however many processes map it.
 *
 * A path is only a hint: the file may have been deleted or replaced, or lie in another mount
 * namespace. A file is accepted only if its build id, or failing that its inode, is the one that
 * the kernel reported. It is opened at once and kept open, while it can still be found.
 */
#pragma once

#include "core/record.h"
#include "profile/stack_table.h"
#include "recorder/recorded.h"
#include "stacks/symbols/symbols.h"
#include "stacks/target_directory.h"

struct binary {
    enum module_kind kind;
    uint32_t module;       /* its number in the stack table */
    const char *path;      /* as the process saw it */
    struct elf_file *file; /* NULL if it was not found, and for the kernel and generated code */
    struct target_directory root; /* of the process, where its debug files may be */
    struct jit_map *jit_map;      /* for generated code, of which each process has its own binary */
    bool is_recorded;             /* it is the kernel of this machine: */
    struct recorded_machine recorded;
    bool is_vdso, sampled, has_unnamed;
    struct symbols own_symbols;
    bool own_symbols_loaded;
    struct symbols brief_symbols; /* see brief_names.h */
    bool brief_symbols_loaded, identified, is_go;
    const struct runtime_kind *runtime_kind; /* see runtime_kind_of */
    bool checked_for_runtime;
    void *runtime_facts; /* what that runtime has learnt from the file; one block from malloc */
    bool in_use;         /* a mark for binaries_renew */
};

struct binaries {
    struct stack_table *table;
    const struct recorded_machine *recorded; /* NULL in a live run */
    struct intern keys;
    VECTOR(struct binary *) by_key, by_module;
    struct name_loader *loader; /* NULL until names are wanted */
    bool brief_names;           /* then there is never a loader */
    bool defers_system_names;   /* they are loaded when needed, and not ahead of time */
    bool defers_kernel_names;   /* likewise */
};

/* The binary behind a RECORD_MAP. */
struct binary *binaries_for_map(struct binaries *binaries, const struct record *map);
struct binary *binaries_kernel(struct binaries *binaries);
/* Where perf keeps its copy of the file with this build id. `name` is "elf" or "kallsyms". The
 * caller frees it. */
char *perf_cache_path(const char *build_id, const char *name);
/* NULL for a module that is not a binary's. */
struct binary *binaries_of_module(const struct binaries *binaries, uint64_t module);
/* Where the function that holds `address` (as elf_file_address gives it) starts, by the file's own
 * symbols and unwinding table. Quick enough for the run loop. */
bool binary_function_start(struct binary *binary, uint64_t address, uint64_t *start);
/* Empties the table, and closes the binaries that are not marked `in_use`. The others become its
 * modules anew. There must be no loader, and no unwinder that knows any of them. */
void binaries_renew(struct binaries *binaries);
void binaries_free(struct binaries *binaries);
