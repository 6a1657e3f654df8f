/* From an address to its source line and to the functions that were inlined there, by DWARF.
 *
 * Opening lists each compilation unit's addresses, since clang leaves out .debug_aranges. A unit's
 * functions are listed once, when an address first falls in it. */
#pragma once

#include <elfutils/libdw.h>

#include "base/memory.h"
#include "profile/stack_table.h"

struct source_index;

struct source_lines {
    VECTOR(struct source_line) lines;
};

/* `dwarf` must outlive the index. */
struct source_index *source_index_new(Dwarf *dwarf);
void source_index_free(struct source_index *index);

/* `list` holds one line, for the function that the symbol table gave. Fills in its place, and adds
 * a line for each function inlined at `address`. Strings go into `table`. */
void source_index_expand(struct source_index *index, uint64_t address, struct stack_table *table,
                         struct source_lines *list);
