/* Reading the small files of /proc and /sys, whose size is not known in advance. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The whole file whose path is formatted from the arguments, without its last newline. The caller
 * frees it. NULL, with errno set, if it cannot be read: for these files that is an answer. */
PRINTF_LIKE(1) char *file_read(const char *path_format, ...);

/* The number that a file such as /proc/sys/kernel/perf_event_paranoid holds. */
bool file_read_number(const char *path, long *value);

/* The number after `label` at the start of a line of `content`, as in /proc/PID/status. */
bool file_field(const char *content, const char *label, uint64_t *value);

bool has_prefix(const char *string, const char *prefix);
/* Ignores case, since it is meant for file extensions. */
bool has_extension(const char *path, const char *extension);
/* What follows the last slash. */
const char *path_basename(const char *path);
