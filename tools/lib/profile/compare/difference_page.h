/* A comparison as one HTML page that needs no network. page.h has the pieces for other pages. */
#pragma once

#include <stdio.h>

#include "profile/compare/difference.h"

void difference_page_write(const struct difference *difference, FILE *stream);
/* Only the data, for a server. assets/difference.js describes it. */
void difference_page_write_json(const struct difference *difference, FILE *stream);
