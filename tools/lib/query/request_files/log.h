/* The marks of a program that cannot include cst.h: a text log of thread, begin, end and id. */
#pragma once

#include <stdio.h>

#include "base/notes.h"
#include "query/request_files/id.h"
#include "store/recording.h"

struct logged_interval {
    int32_t tid;
    uint64_t begin_ns, end_ns; /* on the recording's clock */
    struct request_id id;
};

struct request_log {
    VECTOR(struct logged_interval) intervals; /* in the file's order; the caller frees it */
};

/* Times on the wall clock are converted by the run's anchor, and a note says so. Times that fit
 * neither clock are an error that says how far off they are. */
int request_log_read(struct request_log *log, const char *path, const struct stored_run *run,
                     struct notes *notes, struct error *error);
/* Likewise; `name` is for messages. Both add to `log`. rows.h and text_file.h have the limits. */
int request_log_read_stream(struct request_log *log, FILE *stream, const char *name,
                            const struct stored_run *run, struct notes *notes, struct error *error);
