/* The part of a page's JSON that assets/labels.js describes. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Writes ,"labels":{...} with only those that the rows use, or nothing if they use none. */
void page_write_labels(const struct profile *profile, FILE *stream);
