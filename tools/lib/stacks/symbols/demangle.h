/* Turns the names that linkers see into the names that people wrote. */
#pragma once

#include <stdbool.h>

/* A C++ name without its parameters, a Rust name without its hash, and any name without the
 * suffixes that compilers give to a function's copies and parts. The caller frees it. */
char *demangle(const char *symbol);
/* With parameters and suffixes, which tell overloads and copies apart. The caller frees it. */
char *demangle_in_full(const char *symbol);
/* Whether `name` is in the C++ or Rust encoding. */
bool is_mangled(const char *name);
