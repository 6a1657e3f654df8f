/* Gives frames their names. Each distinct frame is named once, however many samples hold it. */
#pragma once

#include "base/notes.h"
#include "stacks/binaries.h"

/* Names a frame of binaries->table unless it has a name. What cannot be named gets its module's
 * name, and a note says why. */
void naming_name_frame(struct binaries *binaries, frame_id id, struct notes *notes);
