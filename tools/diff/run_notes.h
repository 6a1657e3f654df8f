/* What the runs of a comparison lack, without saying the same for each of them. */
#pragma once

#include "diff/sides.h"

/* Notes that differ only in their figures are given once a side, with the run that had it first. */
void run_notes_add(const struct side sides[2], struct notes *notes);
