#include "profile/formats/pprof_unpack.h"
#include "profiles.h"

static void compare_locations(const Pprof__Location *ours, const Pprof__Location *theirs)
{
    MUST_HOLD(ours->id == theirs->id && ours->mapping_id == theirs->mapping_id &&
              ours->address == theirs->address && ours->n_lines == theirs->n_lines);
    for (size_t i = 0; i < ours->n_lines; i++)
        MUST_HOLD(ours->lines[i]->function_id == theirs->lines[i]->function_id &&
                  ours->lines[i]->line == theirs->lines[i]->line);
}

static void compare_with_library(const uint8_t *data, size_t size)
{
    struct pprof_arena arena = {.left = SIZE_MAX};
    Pprof__Profile *ours = pprof_unpack(&arena, data, size);
    Pprof__Profile *theirs = pprof__profile__unpack(NULL, size, data);
    MUST_HOLD(!ours == !theirs);
    if (ours && theirs) {
        MUST_HOLD(ours->n_locations == theirs->n_locations &&
                  ours->n_functions == theirs->n_functions &&
                  ours->n_samples == theirs->n_samples && ours->n_strings == theirs->n_strings);
        for (size_t i = 0; i < ours->n_locations; i++)
            compare_locations(ours->locations[i], theirs->locations[i]);
        for (size_t i = 0; i < ours->n_functions; i++) {
            const Pprof__Function *a = ours->functions[i], *b = theirs->functions[i];
            MUST_HOLD(a->id == b->id && a->name == b->name && a->system_name == b->system_name &&
                      a->file == b->file);
        }
    }
    pprof__profile__free_unpacked(theirs, NULL);
    pprof_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    compare_with_library(data, size);
    const struct read_limits limits = {
        .bytes = 1 << 20, .memory = 64 << 20, .depth = 1024, .calls = 1 << 17, .labels = 64};
    struct stack_table *table = stack_table_new();
    struct notes notes = {0};
    struct error error;
    struct profile *profile = pprof_read(data, size, NULL, limits, table, &notes, &error);
    if (profile)
        write_every_format(profile);
    profile_free(profile);
    notes_free(&notes);
    stack_table_free(table);
    return 0;
}
