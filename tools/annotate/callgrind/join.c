#include "annotate/callgrind/join.h"

#include <math.h>
#include <string.h>

#include "core/elf_file.h"

static bool is_file_of(const struct listing *listing, const struct elf_file *file)
{
    if (listing->build_id && *listing->build_id)
        return strcmp(listing->build_id, file->build_id) == 0;
    struct stat status;
    return stat(listing->path, &status) == 0 && status.st_dev == file->status.st_dev &&
           status.st_ino == file->status.st_ino;
}

static void begin_counts(struct count_evidence *evidence, size_t count)
{
    evidence->source = SOURCE_SIMULATED;
    evidence->precise = true;
    evidence->by_index = xcalloc(count, sizeof *evidence->by_index);
    for (size_t i = 0; i < count; i++)
        evidence->by_index[i].cycles = NAN;
}

static void enter_object(struct simulation_join *join, const char *object)
{
    free(join->object);
    join->object = xstrdup(object);
    join->its_listings.count = 0;
    struct elf_file *file =
        elf_file_open(simulation_copies_original(join->copied, join->directory, object));
    if (!file)
        return;
    for (size_t i = 0; i < join->listings->all.count; i++) {
        if (is_file_of(&join->listings->all.items[i], file))
            vector_push(&join->its_listings, i);
    }
    elf_file_close(file);
}

void simulation_join_add(void *context, const char *object, uint64_t address,
                         const struct instruction_counts *counts)
{
    struct simulation_join *join = context;
    join->total_executions += counts->executions;
    if (!join->object || strcmp(join->object, object) != 0)
        enter_object(join, object);
    vector_each (index, &join->its_listings) {
        const struct listing *listing = &join->listings->all.items[*index];
        ptrdiff_t at = listing_index_at(listing, address);
        if (at < 0)
            continue;
        struct count_evidence *evidence = &join->evidence[*index].simulated;
        if (!evidence->by_index)
            begin_counts(evidence, listing->instructions.count);
        struct instruction_counts *sum = &evidence->by_index[at];
        sum->executions += counts->executions;
        sum->first_level_misses += counts->first_level_misses;
        sum->last_level_misses += counts->last_level_misses;
        sum->instruction_misses += counts->instruction_misses;
        sum->mispredictions += counts->mispredictions;
    }
}

void simulation_join_free(struct simulation_join *join)
{
    free(join->object);
    vector_free(&join->its_listings);
}
