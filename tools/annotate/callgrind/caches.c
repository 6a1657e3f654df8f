#include "annotate/callgrind/caches.h"

#include <stdlib.h>
#include <string.h>

#include "base/io/file.h"

enum {
    KIB = 1024,
    INDEXES = 8,
    LINE_BYTES = 64,
};

static uint64_t read_number(const char *directory, int index, const char *name)
{
    char *content = file_read("%s/index%d/%s", directory, index, name);
    uint64_t value = content ? strtoull(content, NULL, 10) : 0;
    free(content);
    return value;
}

/* Valgrind wants a power of two of sets. The ways make up the size. */
static struct simulated_cache fitted(uint64_t bytes, uint64_t ways, uint64_t line_bytes)
{
    if (line_bytes < LINE_BYTES || (line_bytes & (line_bytes - 1)) || line_bytes > KIB)
        line_bytes = LINE_BYTES;
    uint64_t lines = bytes / line_bytes, sets = 1;
    while (2 * sets <= lines / (ways ? ways : 8))
        sets *= 2;
    ways = lines / sets;
    return (struct simulated_cache){sets * ways * line_bytes, ways, line_bytes};
}

static bool read_cache(const char *directory, uint64_t level, const char *type,
                       struct simulated_cache *cache)
{
    for (int i = 0; i < INDEXES; i++) {
        char *found = file_read("%s/index%d/type", directory, i);
        bool matches = found && strcmp(found, type) == 0;
        free(found);
        uint64_t bytes = read_number(directory, i, "size") * KIB;
        if (matches && bytes > KIB && read_number(directory, i, "level") == level) {
            *cache = fitted(bytes, read_number(directory, i, "ways_of_associativity"),
                            read_number(directory, i, "coherency_line_size"));
            return true;
        }
    }
    return false;
}

struct simulated_caches simulation_caches_choose(const char *directory)
{
    struct simulated_cache first = {UINT64_C(32) * KIB, 8, LINE_BYTES};
    struct simulated_caches caches = {first, first, {UINT64_C(1024) * KIB, 16, LINE_BYTES}, false};
    caches.assumed |= !read_cache(directory, 1, "Instruction", &caches.instructions);
    caches.assumed |= !read_cache(directory, 1, "Data", &caches.data);
    caches.assumed |= !read_cache(directory, 2, "Unified", &caches.second);
    return caches;
}
