/* What the pictures of a comparison say around its verdict. The caller frees each result. */
#pragma once

#include "profile/compare/difference.h"

/* "old → new" */
char *difference_title(const struct difference *difference);
/* Sentences: how the total changed, and what each side's figures rest on. */
struct notes difference_facts(const struct difference *difference);
