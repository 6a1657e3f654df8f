/* Finds the logs of a set of processes through /proc/PID/fd, and keeps one reader for each. */
#pragma once

#include "base/notes.h"
#include "recorder/marks/clocks.h"
#include "recorder/marks/reader.h"

struct found_log {
    struct marks_reader *reader;
    ino_t inode;
    pid_t holder;       /* the last process seen with it; 0 for the log that cst handed out */
    uint64_t active_ns; /* when it last had a holder or a mark */
};

struct finder {
    VECTOR(struct found_log) logs;
    struct writer_clocks clocks; /* of the processes that were seen with a log */
    uint64_t since_ns;
    struct notes *notes; /* told of logs that cannot be read */
};

/* Starts reading the log that this process holds as `fd`. */
void finder_add_own(struct finder *finder, int fd);
/* Starts reading the logs of `pid` that are new. */
void finder_search(struct finder *finder, pid_t pid, uint64_t now_ns);
/* Lets go of logs that have long been silent and whose holder has ended. */
void finder_prune(struct finder *finder, uint64_t now_ns);
void finder_free(struct finder *finder);
