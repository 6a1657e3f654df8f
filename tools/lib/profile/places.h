/* A profile of elapsed time as a table. Nearly every sleep ends in the same few functions of libc,
 * so a row is a place: the program's own innermost function, and the leaf under it. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void places_print(const struct profile *profile, size_t limit, FILE *stream);
