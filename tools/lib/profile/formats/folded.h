/* Folded stacks: a line "thread;root;...;leaf N" for each distinct stack, which every flame graph
 * tool reads. N is a number of samples; of elapsed time it is microseconds, of bytes it is bytes,
 * and where the samples differ in weight or were not counted it is the weight. Unless it is plain
 * samples, a first line says so: see folded_header.h. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Lines are sorted. A ';' in a name becomes ':', and unprintable bytes become \xNN. Lost
 * samples are written as the stack "[lost]". */
void folded_write(const struct profile *profile, FILE *stream);
/* For a program that asked for the unit itself. */
void folded_write_without_header(const struct profile *profile, FILE *stream);
