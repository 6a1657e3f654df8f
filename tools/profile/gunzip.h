/* Undoes gzip, up to a limit: a few kilobytes can stand for gigabytes. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

bool gzip_has_magic(const void *bytes, size_t size);
/* Adds the content to `plain`, which the caller frees even after a failure. */
int gunzip(const void *bytes, size_t size, size_t limit, struct text *plain, struct error *error);
