/* A second opinion on the x86-64 instructions that Capstone does not know.
 *
 * The C library's string functions are often the hottest of all, and on recent processors they are
 * written in AVX-512, much of which Capstone 4 lacks. objdump, if it is installed, gives the text.
 */
#pragma once

#include "annotate/listing/listing.h"

/* Completes those `undecoded` instructions that objdump knows. Without objdump it does nothing. */
void listing_ask_objdump(struct listing *listing);
