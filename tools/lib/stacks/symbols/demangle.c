#include "stacks/symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1    /* or libiberty declares its own */
#include <libiberty/demangle.h> /* also declares the allocators of base/memory.h */
#else
#include "base/memory.h"
#endif

static bool is_clone_suffix(const char *dot)
{
    static const char *const words[] = {"isra", "constprop", "part",       "cold",       "lto_priv",
                                        "llvm", "__uniq",    "localalias", "specialized"};
    size_t length = strcspn(dot + 1, ".");
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strlen(words[i]) == length && strncmp(dot + 1, words[i], length) == 0)
            return dot[-1] != '.'; /* Rust writes :: as two dots */
    return false;
}

bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

char *demangle(const char *symbol)
{
    char *name = xstrdup(symbol);
    for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));)
        if (is_clone_suffix(dot))
            *dot = '\0';
#ifdef HAVE_LIBIBERTY
    /* Rust goes first, since its older encoding is also valid C++. */
    char *readable = is_mangled(name) ? rust_demangle(name, DMGL_NO_OPTS)
                                            ?: cplus_demangle_v3(name, DMGL_NO_OPTS)
                                      : NULL;
    if (readable) {
        free(name);
        return readable;
    }
#endif
    return name;
}

char *demangle_in_full(const char *symbol)
{
    char *readable = NULL;
#ifdef HAVE_LIBIBERTY
    if (is_mangled(symbol))
        readable = rust_demangle(symbol, DMGL_NO_OPTS)
                       ?: cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI);
#endif
    return readable ?: xstrdup(symbol);
}
