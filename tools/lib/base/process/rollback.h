/* Puts back the files that a program overwrites, so that a second run of a command cannot spoil
 * what the first one wrote.
 *
 * A seccomp filter holds the program in each call that opens, truncates, renames or removes a file,
 * and tells its supervisor (seccomp_unotify(2)). The supervisor copies the file aside, lets the
 * call go on, and restores the copy when the program has ended. It needs no privilege. It guards
 * against accidents, and is no sandbox.
 *
 * A file that the program appends to, or opens to update as a database does, is left as it is:
 * other processes may be writing to it, and their writes would be undone too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/intern.h"
#include "base/memory.h"

/* Fill in the first two members. The rest starts as zeroes. */
struct rollback {
    const char *directory;  /* takes the copies; the caller removes them */
    uint64_t since_wall_ns; /* a file that last changed before this is not covered */
    int listener_fd;        /* readable when a call is held; -1 if the kernel gave none */
    struct intern paths;    /* those that the program has touched */
    VECTOR(struct saved_file) saved;
};

/* Forks a child that runs `start`, which must not return. The filter is on the child and all its
 * descendants; before Linux 5.7 there is none. Returns as fork does in the parent. */
pid_t rollback_start(struct rollback *rollback, void (*start)(void *context), void *context);
/* Serves one held call. If its file cannot be copied, the call fails, and the file is safe. */
void rollback_serve(struct rollback *rollback);
/* After the last process has ended: restores the files, and frees the rest. Returns false if a file
 * could not be restored, or if there was no filter. */
bool rollback_finish(struct rollback *rollback);
