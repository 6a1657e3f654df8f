/* lab-orders: the program of lab 2's exercise. Measure it before you read it. */
#include <inttypes.h>

#include "labkit/workload.h"
#include "pages.h"

enum {
    CACHE_ENTRIES = 150
};

/* Sizes come from their names, so that counting is easier than reading. */
static uint64_t size_of(const char *name, uint64_t least)
{
    uint64_t hash = 0;
    while (*name)
        hash = hash * 31 + (unsigned char)*name++;
    return least + hash % least;
}

static void keep_pages(uint64_t pages)
{
    pages_write(pages_map(pages), pages);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: lab-orders N    start a shop's server, and handle N orders\n", stderr);
        return 2;
    }
    uint64_t orders = (uint64_t)number_argument(argv[1]), scratch_pages = size_of("scratch", 9);
    keep_pages(size_of("catalogue", 1500));
    char *scratch = pages_map(scratch_pages);
    for (uint64_t order = 0; order < orders; order++) {
        if (order < CACHE_ENTRIES)
            keep_pages(size_of("cache entry", 6));
        pages_write(scratch, scratch_pages);
        pages_forget(scratch, scratch_pages);
    }
    printf("{\"orders\": %" PRIu64 "}\n", orders);
    return 0;
}
