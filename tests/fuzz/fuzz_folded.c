#include "profiles.h"
#include "query/profile_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stack_table *table = stack_table_new();
    struct notes notes = {0};
    struct error error;
    struct profile *profile = profile_input_read(as_file(data, size), size % (UNIT_BYTES + 1), NULL,
                                                 table, &notes, &error);
    if (profile)
        write_every_format(profile);
    profile_free(profile);
    notes_free(&notes);
    stack_table_free(table);
    return 0;
}
