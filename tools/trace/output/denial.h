/* What to do when the kernel's events are denied: the same command with sudo, or another one. */
#pragma once

#include <stdio.h>

#include "recorder/target/target.h"

/* `asked` holds the names of the events. */
void denial_advise(const char *asked, const struct target_spec *target, FILE *stream);
