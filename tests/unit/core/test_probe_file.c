/* A file that changes under a probe's lookup. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "core/uprobes/file.h"

static void count_function(const struct probe_symbol *symbol UNUSED, void *context)
{
    ++*(size_t *)context;
}

static size_t functions_of_a_copy(bool truncated)
{
    char path[] = "/tmp/cst-probe-file-XXXXXX";
    int copy = mkstemp(path), self = open("/proc/self/exe", O_RDONLY);
    cr_assert(copy >= 0 && self >= 0);
    while (sendfile(copy, self, NULL, 1 << 30) > 0)
        ;
    struct probe_file file;
    struct error error;
    int result = probe_file_open(&file, path, &error);
    unlink(path);
    cr_assert_eq(result, 0, "%s", error.message);
    cr_assert(!truncated || ftruncate(copy, 0) == 0);
    size_t count = 0;
    probe_file_functions(&file, count_function, &count);
    probe_file_close(&file);
    close(copy);
    close(self);
    return count;
}

Test(probe_file, a_file_that_is_truncated_while_open_has_no_functions)
{
    cr_assert_gt(functions_of_a_copy(false), 0);
    cr_assert_eq(functions_of_a_copy(true), 0);
}
