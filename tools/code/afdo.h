/* LLVM's sample profile, as text, for `clang -fprofile-sample-use`.
 *
 * The compiler wants to know how often each line ran, and time samples tell how long it took. All
 * instructions of a basic block run equally often, so a block's count is taken to be its samples
 * for each instruction. That evens out skid and single slow instructions, though a block that is
 * slow throughout still seems more frequent than it is. */
#pragma once

#include <stdio.h>

#include "code/listing.h"

/* Of every sampled function: only the binaries of `options` count. Leaves out the system's
 * libraries, and with a note what has no debug information. Fails if that is everything. */
int afdo_write(const struct profile *profile, struct listing_options options, FILE *stream,
               struct notes *notes, struct error *error);
