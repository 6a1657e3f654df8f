/* Finds the files into which distributions move a binary's symbols and debug information.
 *
 * They are looked for where gdb looks, both here and under `root`, the target's root directory (""
 * if it is ours). A file with another build id is never returned. */
#pragma once

#include <elfutils/libdw.h>

#include "core/elf_file.h"

/* By build id, then by .gnu_debuglink beside `path`. NULL if there is none. */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path, const char *root);
/* The file in which dwz put what several debug files share, given its link and build id. */
struct elf_file *debug_file_find_shared(const struct elf_file *debug, const char *link,
                                        const char *build_id, const char *root);

/* Whether DEBUGINFOD_URLS names a server. */
bool debug_file_can_download(void);
/* Asks those servers. Gives up once the clock passes *deadline_ns, which another thread may set. */
struct elf_file *debug_file_download(const char *build_id, _Atomic uint64_t *deadline_ns);
