/* A flame graph as one SVG file. It is complete as a picture; where scripts run, it zooms and
 * searches too. Its size has a bound, and it says what it left out. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void svg_write(const struct profile *profile, FILE *stream);
