/* What the numbers of folded stacks are, when neither the file nor the user says.
 *
 * Times or periods that are taken for samples give intervals that are far too narrow, and then any
 * two runs seem to differ. So the numbers count as samples only if they could be. */
#pragma once

#include "base/notes.h"
#include "profile/formats/folded_lines.h"

/* For anything but UNIT_SAMPLES, a note gives the reason. */
enum weight_unit folded_guess_unit(const struct folded_lines *text, struct notes *notes);
