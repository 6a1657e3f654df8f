/* The names that are cheap to have: from a file's own symbol table, the kernel's, or a JIT map.
 *
 * No debug information is read, no other file searched for and no thread started. Whoever wants
 * lines and inlined functions can look them up later, by build id and offset. */
#pragma once

#include "base/notes.h"
#include "stacks/binaries.h"

/* Gives the module of a file without a build id the stand-in of content_id.h. */
void brief_names_identify(struct binaries *binaries, struct binary *binary);
/* The symbols of a file that is open, or of the kernel. They are read at the first call. */
const struct symbols *brief_names_load(struct binary *binary, struct notes *notes);
/* The function of a frame, or NULL if it is not known. The caller frees it. Identifies its file. */
char *brief_names_find(struct binaries *binaries, frame_id frame, struct notes *notes);
