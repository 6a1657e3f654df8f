/* The names of generated code, which a runtime writes to /tmp/perf-PID.map as "START SIZE name".
 *
 * Anyone can write to /tmp, and process ids come round again. So a map is believed only if it is a
 * regular file of the process's user, of root or ours, written since the process began. */
#pragma once

#include <stdio.h>

#include "stacks/symbols/symbols.h"
#include "stacks/target_directory.h"

enum {
    JIT_MAP_BYTES_MAX = 1 << 30, /* a larger file is refused */
    JIT_LINE_BYTES_MAX = 65536,  /* a longer line is cut */
};

struct jit_map {
    struct target_directory directory;
    int pid; /* as the process itself knows it */
    uid_t owner;
    time_t started_s;
    uint64_t checked_ns, rests_until_ns;
    struct stat status;     /* of the file when it was last read */
    const char *refusal;    /* why a file that is there was not believed, or NULL */
    struct symbols symbols; /* they may overlap; `rank` is the line's number */
    VECTOR(uint64_t) reach; /* the highest end among the symbols up to each */
};

/* Call as soon as the process is known to generate code, as it did at `wall_s`. */
struct jit_map *jit_map_new(int pid, time_t wall_s);
void jit_map_free(struct jit_map *map);

/* Reads the file if it has changed. */
void jit_map_refresh(struct jit_map *map);
/* Replaces the names with those of `stream`. */
void jit_map_read(struct jit_map *map, FILE *stream);
/* NULL if no line covers the address. Code is moved and replaced, so the last such line wins. */
const char *jit_map_find(const struct jit_map *map, uint64_t address);
