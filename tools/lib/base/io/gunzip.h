/* Unpacks a gzip stream piece by piece, after its first bytes were read to tell what it is. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/text.h"

struct gunzip;

/* Copies `start`. Fails if cst was built without zlib. */
struct gunzip *gunzip_new(FILE *stream, const char *name, const void *start, size_t start_size,
                          struct error *error);
/* Fills `buffer`; `size` becomes smaller only at the end. */
int gunzip_read(struct gunzip *gunzip, void *buffer, size_t *size, struct error *error);
void gunzip_free(struct gunzip *gunzip);

bool gzip_has_magic(const void *bytes, size_t size);
/* Unpacks a whole buffer into `plain`, which the caller frees even after a failure. There is a
 * limit because a few kilobytes can stand for gigabytes. */
int gunzip_all(const void *bytes, size_t size, size_t limit, struct text *plain,
               struct error *error);
