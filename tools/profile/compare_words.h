/* A comparison's verdict as a sentence, and what it cannot tell as notes. */
#pragma once

#include "profile/difference.h"

void compare_add_words(struct difference *difference, bool same_runs);
