/* One line on a terminal that shows that a long run is alive, and then erases itself:
 *
 *     cst: 12 s, 18 s left, 12,408 samples. Ctrl-C ends it.
 *
 * It appears after two seconds, and only while stderr is a terminal with cst in the foreground. */
#pragma once

#include "base/text.h"
#include "recorder/recorder.h"

/* Adds a few printable words on the run so far, such as "12,408 samples". */
typedef void progress_describer(struct text *text, void *context);
/* Those very words, of the struct profile that is its context. */
progress_describer progress_describe_samples;

/* Call before recorder_run. `describe` may be NULL. There is one terminal, so one line at most. */
void progress_attach(struct recorder *recorder, progress_describer *describe, void *context);
/* Erases the line. Call it after recorder_run, failed or not, before printing anything. */
void progress_end(void);
