#include "profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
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
