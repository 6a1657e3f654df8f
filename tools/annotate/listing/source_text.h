/* The source files that a listing names, each read once, when its first line is asked for.
 *
 * Debug information may name any path, so only regular files are read. Set `directories`, if any,
 * and `notes`; the rest starts as zeroes. */
#pragma once

#include "annotate/listing/listing.h"

struct source_text {
    char *path; /* when it was compiled */
    VECTOR(char *) lines;
};

struct source_texts {
    /* Looked in first, for ever shorter ends of the path: a/b/c.c, b/c.c, c.c. */
    const char *const *directories;
    size_t directory_count;
    struct notes *notes; /* told of files that are missing, or newer than the binary */
    VECTOR(struct source_text) files;
};

/* The line as printable UTF-8, with spaces for tabs; or NULL. It lives as long as `texts`. */
const char *source_texts_line(struct source_texts *texts, const struct listing *listing,
                              struct source_line line);
void source_texts_free(struct source_texts *texts);
