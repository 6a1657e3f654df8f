/* Finds the file that the PATH of a probe means. */
#pragma once

#include "base/error.h"

/* A name without a slash is looked for as a program on PATH, then as a library, then in the
 * current directory. The caller frees the result. */
char *probe_path_find(const char *name, struct error *error);
