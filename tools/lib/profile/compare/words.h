/* A comparison's verdict as a sentence, and what it cannot tell as notes. */
#pragma once

#include "profile/compare/compare.h"

void compare_add_words(struct difference *difference, const struct comparison_plan *plan);
