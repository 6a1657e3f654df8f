/* Built with -shared -DNAME=x, a library whose work happens in function x. Otherwise
 * `swap_library FIRST SECOND [flood]` runs one such library, closes it, and runs the other at the
 * same address. With "flood" it stops its parent meanwhile and overflows the ring of map records.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#ifdef NAME

BURNER(NAME)

void work(long ms)
{
    NAME(ms);
}

#else

static void *library;
static void (*work)(long ms);

static void load(const char *path)
{
    if (library)
        dlclose(library);
    library = dlopen(path, RTLD_NOW);
    *(void **)&work = dlsym(library, "work");
    printf("%p\n", *(void **)&work);
}

KEEP_APART void first_half(void)
{
    work(200);
    __asm__ volatile("");
}

KEEP_APART void second_half(void)
{
    work(600);
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    load(argv[1]);
    first_half();
    if (argc > 3) {
        kill(getppid(), SIGSTOP);
        for (int i = 0; i < 20000; i++)
            munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    load(argv[2]);
    kill(getppid(), SIGCONT);
    second_half();
    return 0;
}

#endif
