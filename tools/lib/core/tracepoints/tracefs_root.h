/* Reaching tracefs, the file system in which the kernel describes its tracepoints. */
#pragma once

#include "base/error.h"

/* A path to its root that is valid in this process until it ends. Where tracefs is not mounted, the
 * path leads to a mount that is in no namespace, so nobody else sees it and it vanishes with the
 * process. Without permission, error->code is EACCES. */
const char *tracefs_root(struct error *error);
