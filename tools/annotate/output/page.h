/* The annotation as one HTML page: a flame graph that leads to the listings. */
#pragma once

#include "annotate/annotation.h"

/* Opens on the annotation's first listing, and adds those of the other hot functions. */
annotation_writer annotation_write_page;
