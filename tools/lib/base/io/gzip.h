/* Compresses, for speed more than size. Only for builds with HAVE_PROTOBUF_C, which have zlib. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* A failure to write is left for the stream's owner to find. */
int gzip_write(const void *bytes, uint32_t size, FILE *stream, struct error *error);
