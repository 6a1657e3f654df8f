#include "core/uprobes/path.h"

#include <dlfcn.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/memory.h"

static char *regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

static char *program_in(const char *directory, const char *name)
{
    char *path = xasprintf("%s/%s", directory, name), *found = regular_file(path);
    free(path);
    return found;
}

/* A numbered name goes first, since libc.so itself is a script for the linker. */
static char *library_in(const char *directory, const char *name)
{
    const char *endings[] = {strstr(name, ".so") ? ".[0-9]*" : ".so.[0-9]*", ".so", ""};
    char *found = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(endings) && !found; i++) {
        char *pattern = xasprintf("%s/%s%s", directory, name, endings[i]);
        glob_t matches;
        if (glob(pattern, 0, NULL, &matches) == 0)
            found = regular_file(matches.gl_pathv[matches.gl_pathc - 1]);
        globfree(&matches);
        free(pattern);
    }
    return found;
}

static char *find_program(const char *name)
{
    char *directories = xstrdup(getenv("PATH") ?: ""), *found = NULL;
    for (char *rest = directories, *directory; !found && (directory = strsep(&rest, ":"));)
        found = program_in(*directory ? directory : ".", name);
    free(directories);
    return found;
}

#ifdef CST_STATIC
/* The portable build has no loader to ask, so it tries where distributions keep libraries. */
static char *find_library(const char *name)
{
#if defined(__x86_64__)
    const char *usual = "/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu";
#else
    const char *usual = "/usr/lib/aarch64-linux-gnu:/lib/aarch64-linux-gnu";
#endif
    char *directories = xasprintf("%s:%s:/usr/lib64:/lib64:/usr/lib:/lib:/usr/local/lib",
                                  getenv("LD_LIBRARY_PATH") ?: "", usual);
    char *found = NULL;
    for (char *rest = directories, *directory; !found && (directory = strsep(&rest, ":"));)
        found = *directory ? library_in(directory, name) : NULL;
    free(directories);
    return found;
}
#else
/* The loader tells where it looks: LD_LIBRARY_PATH, and then the system's directories. */
static char *find_library(const char *name)
{
    void *self = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size;
    if (dlinfo(self, RTLD_DI_SERINFOSIZE, &size) < 0)
        return NULL;
    Dl_serinfo *directories = xmalloc(size.dls_size);
    directories->dls_size = size.dls_size;
    directories->dls_cnt = size.dls_cnt;
    char *found = NULL;
    if (dlinfo(self, RTLD_DI_SERINFO, directories) == 0)
        for (unsigned i = 0; i < directories->dls_cnt && !found; i++)
            found = library_in(directories->dls_serpath[i].dls_name, name);
    free(directories);
    return found ?: library_in("/usr/local/lib", name);
}
#endif

char *probe_path_find(const char *name, struct error *error)
{
    /* /proc/PID/exe and /proc/PID/root reach files that have no name out here. */
    if (has_prefix(name, "/proc/"))
        return xstrdup(name);
    bool is_path = strchr(name, '/');
    char *found = is_path ? realpath(name, NULL)
                          : find_program(name) ?: find_library(name) ?: regular_file(name);
    if (!found && is_path) {
        error_errno(error, "cannot probe %s", name);
        error->kind = ERROR_USAGE;
    } else if (!found) {
        error_usage(error, "no program or library is called '%s'. Give its path.", name);
    }
    return found;
}
