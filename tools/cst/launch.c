/* Finds tools and labs from where this program is, so that an installation can be moved.
 *
 *                 tools             labs
 *   a checkout    beside bin/cst    ../labs
 *   installed     ../libexec/cst    ../share/cst/labs
 */
#include "cst/launch.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/memory.h"
#include "cst/lab.h"

static char *own_directory(void)
{
    /* Without /proc, the path that exec was given is still on the stack. */
    char *self =
        realpath("/proc/self/exe", NULL) ?: realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (!self) {
        fprintf(stderr, "cst: cannot find its own directory: %s\n", strerror(errno));
        exit(STATUS_CANNOT_RUN);
    }
    char *directory = xstrdup(dirname(self));
    free(self);
    return directory;
}

int launch_tool(const char *name, int argc UNUSED, char **argv)
{
    static const char *const places[] = {"", "/../libexec/cst"};
    char *directory = own_directory();
    int failure = ENOENT;
    for (size_t i = 0; i < ARRAY_LENGTH(places) && failure == ENOENT; i++) {
        char *path = xasprintf("%s%s/cst-%s", directory, places[i], name);
        argv[0] = path;
        execv(path, argv);
        failure = errno;
        argv[0] = NULL;
        free(path);
    }
    fprintf(stderr, "cst: cannot run cst-%s, from %s or its ../libexec/cst: %s\n", name, directory,
            strerror(failure));
    if (failure == ENOENT)
        fputs("In a checkout, `make` builds every tool. For one file that can be copied alone, use "
              "`make portable`.\n",
              stderr);
    free(directory);
    return STATUS_CANNOT_RUN;
}

int launch_lab(int argc, char **argv)
{
    static const char *const places[] = {"../share/cst/labs", "../labs"};
    char *directory = own_directory(), *labs = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(places) && !labs; i++) {
        char *path = xasprintf("%s/%s", directory, places[i]);
        labs = realpath(path, NULL);
        free(path);
    }
    if (!labs)
        fprintf(stderr, "cst: no labs in %s/%s or %s\n", directory, places[0], places[1]);
    int status = STATUS_CANNOT_RUN;
    if (labs)
        status = strcmp(argv[0], "drill") == 0 ? drill_command(labs, argv)
                                               : lab_command(labs, argc, argv);
    free(labs);
    free(directory);
    return status;
}

const char *launch_limits(void)
{
    return "";
}
