/* A program with its allocator linked in, which LD_PRELOAD cannot get in front of. */
#include <stddef.h>

void *__libc_malloc(size_t size);
void *malloc(size_t size);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}

int main(void)
{
    void *volatile block = malloc(1 << 20);
    return !block; /* NOLINT(clang-analyzer-unix.Malloc): the process ends */
}
