/* Each limit of the profile readers holds, and a profile within them is read. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "profile/formats/folded_read.h"
#include "profile/formats/pprof.h"
#include "profile/formats/pprof_read.h"

static const char FOLDED[] = "a;b;c 2\na;d 3\n";

static char *make_pprof(struct stack_table *table, size_t *size)
{
    struct notes notes = {0};
    struct error error;
    char *bytes;
    struct profile *profile = folded_read(FOLDED, strlen(FOLDED), UNIT_SAMPLES,
                                          READ_LIMITS_OF_FILES, table, &notes, &error);
    profile->rows.items[0].labels = labels_with(table, NO_LABELS, "arm", "B");
    FILE *stream = open_memstream(&bytes, size);
    cr_assert_eq(pprof_write(profile, stream, &error), 0);
    fclose(stream);
    profile_free(profile);
    return bytes;
}

Test(read_limits, each_refuses_a_pprof_file_that_exceeds_it)
{
    struct error error;
    struct stack_table *table = stack_table_new();
    struct notes notes = {0};
    size_t size;
    char *bytes = make_pprof(table, &size);
    const struct read_limits enough = {
        .bytes = 1000, .memory = 100000, .depth = 3, .calls = 5, .labels = 1};
    struct profile *profile = pprof_read(bytes, size, NULL, enough, table, &notes, &error);
    cr_assert(profile && profile->total.samples == 5);
    profile_free(profile);

    struct read_limits tight[] = {enough, enough, enough, enough, enough};
    tight[0].bytes = 50;
    tight[1].memory = 500;
    tight[2].depth = 2;
    tight[3].calls = 4;
    tight[4].labels = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(tight); i++) {
        cr_assert_null(pprof_read(bytes, size, NULL, tight[i], table, &notes, &error));
        cr_assert_eq(error.code, EFBIG, "limit %zu: %s", i, error.message);
    }
    free(bytes);
    notes_free(&notes);
    stack_table_free(table);
}
