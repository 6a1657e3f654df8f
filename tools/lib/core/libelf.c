#include "core/libelf.h"

#include <dlfcn.h>
#include <pthread.h>

#ifdef CST_STATIC /* the portable build has the library linked in */
#define OPEN_LIBRARY() (&libelf)
#define BIND(function) &&(libelf.function = (function))
#else
#define OPEN_LIBRARY() dlopen("libelf.so.1", RTLD_NOW)
#define BIND(function) &&(libelf.function = dlsym(library, #function))
#endif

struct libelf libelf;
static bool loaded;

static void load(void)
{
    void *library = OPEN_LIBRARY();
    loaded = library LIBELF_FUNCTIONS(BIND) && libelf.elf_version(EV_CURRENT) != EV_NONE;
}

bool libelf_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded;
}
