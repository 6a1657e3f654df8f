#include "base/error.h"

#ifdef HAVE_LIBCURL
#include "fleet/client/curl_loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

#define BIND(library, function) (libcurl.function = dlsym(library, "curl_" #function))

struct curl_functions libcurl;
static bool loaded;

static void load(void)
{
    void *library = dlopen(LIBCURL_NAME, RTLD_LAZY);
    loaded = library && BIND(library, easy_init) && BIND(library, easy_cleanup) &&
             BIND(library, easy_reset) && BIND(library, easy_setopt) &&
             BIND(library, easy_perform) && BIND(library, easy_getinfo) &&
             BIND(library, easy_strerror) && BIND(library, slist_append) &&
             BIND(library, slist_free_all);
}

int libcurl_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ? 0 : error_set(error, ENOSYS, LIBCURL_NAME " does not load. Install libcurl");
}
#endif
