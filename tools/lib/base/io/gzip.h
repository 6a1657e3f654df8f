/* The gzip format, through zlib. zlib's own gzread is of no use here: it needs a file descriptor,
 * and uploads arrive in memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/text.h"

struct gunzip;

/* Unpacks `stream` piece by piece. `start` holds the bytes already read from it, and is copied. */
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

/* Compresses, for speed more than size. A failure to write is left in the stream. */
int gzip_write(const void *bytes, uint32_t size, FILE *stream, struct error *error);
