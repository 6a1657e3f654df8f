/* Which files in some folders belong to which build. For one thread at a time. */
#pragma once

#include "base/intern.h"
#include "stacks/elf_file.h"

/* The best two files of a build, which may be the same. Either may be NULL. */
struct build_files {
    const char *code;    /* has the instructions, and so says where an offset lies */
    const char *symbols; /* has debug information, or at least a symbol table */
    uint64_t stamp;      /* changes when they do */
};

struct symbol_folders;

struct symbol_folders *symbol_folders_new(const char *const *paths, size_t count,
                                          struct error *error);
void symbol_folders_free(struct symbol_folders *folders);

/* Walks them again. Only files that are new or have changed are opened. */
void symbol_folders_search(struct symbol_folders *folders);
/* The paths last until the next search. */
struct build_files symbol_folders_find(const struct symbol_folders *folders, const char *build_id);
