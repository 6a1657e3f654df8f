/* Turns a finished tally into the result, with the notes on how to read it. */
#pragma once

#include "query/tally.h"

/* Takes the tally's profiles. */
void query_result_fill(struct query_result *result, struct tally *tally);
