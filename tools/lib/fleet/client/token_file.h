/* The secret that a server and its clients share, read from a file so that `ps` does not show it.
 */
#pragma once

#include "base/error.h"

/* The file's one line, however an editor saved it, without the spaces round it. Blank lines and
 * lines that begin with "# " are skipped. It is safe in an HTTP header. The caller frees it. No
 * error quotes it. */
char *token_file_read(const char *path, struct error *error);
