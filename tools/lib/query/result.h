/* Turns a finished tally into the answer, with the notes on how to read it. */
#pragma once

#include "query/tally.h"

/* Takes the tally's profiles. */
void answer_fill(struct answer *answer, struct tally *tally);
