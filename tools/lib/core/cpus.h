/* The machine's CPUs. Their numbers need not be consecutive. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

struct cpu_list {
    VECTOR(int) ids;
};

/* Appends the CPUs of a list as the kernel writes it: "0-3,8". */
bool cpu_list_parse(struct cpu_list *list, const char *text);
/* Those that were online at the first call. */
const struct cpu_list *cpus_online(void);
