/* What stands in for the build id of a file that has none: a hash of its code.
 *
 * Stripping leaves the code alone, so a stripped file has the id of the one that it was made from.
 * Other ids have 16, 32 or 40 digits; this has 24, which tells it apart. */
#pragma once

#include "core/elf_file.h"

enum {
    CONTENT_ID_DIGITS = 24
};

/* The file's build id, or else the stand-in. False if it has no code that can be read. */
bool content_id_of(const struct elf_file *file, char id[BUILD_ID_HEX_SIZE]);
