/* Which files are the runs of one side: a file is one run, and a directory holds several. */
#pragma once

#include "base/notes.h"

struct run_paths {
    VECTOR(char *) paths;
};

/* Of a directory, takes one kind of file, so that a run saved in two formats counts once. A note
 * says what was left out. */
int runs_list(const char *path, struct run_paths *runs, struct notes *notes, struct error *error);
void runs_free(struct run_paths *runs);
