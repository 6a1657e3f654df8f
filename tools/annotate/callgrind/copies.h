/* A way round debug information that Valgrind cannot read.
 *
 * Before 3.20 it gives up at clang's DWARF 5, and no option keeps it from trying. Counting needs
 * none, so the command is run on copies of those files in which Valgrind will not find it.
 */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "base/text.h"

struct unreadable_files {
    VECTOR(char *) paths;
};

/* Puts the copies in `directory`, under the names that the originals go by. `library_path` becomes
 * a value for LD_LIBRARY_PATH with which they are found, and find what the originals would. */
int simulation_copies_make(const struct unreadable_files *files, const char *directory,
                           struct text *library_path, struct error *error);
/* The original of which `path` is the copy in `directory`, or else `path`. */
const char *simulation_copies_original(const struct unreadable_files *files, const char *directory,
                                       const char *path);
/* For a word of a command: the path of the copy if it names an original, or else the word. The
 * caller frees it. */
char *simulation_copies_word(const struct unreadable_files *files, const char *directory,
                             const char *word);
/* Whether the file is a library, or is named in the command. */
bool simulation_copies_can_replace(const char *path, char *const *argv);
