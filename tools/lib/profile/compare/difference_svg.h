/* A comparison as one SVG file: two flame graphs, as wide as the shares after and before, so that
 * what appeared and what vanished are both seen. Only significant changes are coloured. */
#pragma once

#include <stdio.h>

#include "profile/compare/difference.h"

void difference_svg_write(const struct difference *difference, FILE *stream);
