/* Which files in some directories belong to which build. For one thread at a time. */
#pragma once

#include "base/intern.h"
#include "core/elf_file.h"

/* The best two files of a build, which may be the same. Either may be NULL. */
struct build_files {
    const char *code;    /* has the instructions, and so says where an offset lies */
    const char *symbols; /* has debug information, or at least a symbol table */
    uint64_t stamp;      /* changes when they do */
};

struct symbol_directories;

struct symbol_directories *symbol_directories_new(const char *const *paths, size_t count,
                                                  struct error *error);
void symbol_directories_free(struct symbol_directories *directories);

/* Walks them again. Only files that are new or have changed are opened. */
void symbol_directories_search(struct symbol_directories *directories);
/* The paths last until the next search. */
struct build_files symbol_directories_find(const struct symbol_directories *directories,
                                           const char *build_id);
