/* A comparison as the JSON that docs/reference/diff.md describes. */
#pragma once

#include <jansson.h>

#include "profile/compare/difference.h"

json_t *difference_json(const struct difference *difference);
