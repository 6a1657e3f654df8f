/* Unpacks a gzip stream piece by piece, after its first bytes were read to tell what it is. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct gunzip;

/* Copies `start`. Fails if cst was built without zlib. */
struct gunzip *gunzip_new(FILE *stream, const char *name, const void *start, size_t start_size,
                          struct error *error);
/* Fills `buffer`; `size` becomes smaller only at the end. */
int gunzip_read(struct gunzip *gunzip, void *buffer, size_t *size, struct error *error);
void gunzip_free(struct gunzip *gunzip);
