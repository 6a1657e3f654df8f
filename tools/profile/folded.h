/* Folded stacks: a line "thread;root;...;leaf N" for each distinct stack, which every flame graph
 * tool reads. N is a number of samples; of elapsed time it is microseconds, of bytes it is bytes,
 * and where the samples were not counted it is the weight. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Lines are sorted. A ';' in a name becomes ':', and unprintable bytes become \xNN. The format has
 * no comments, so lost samples are written as the stack "[lost]". */
void folded_write(const struct profile *profile, FILE *stream);
