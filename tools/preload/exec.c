/* Carries the object into the programs that this one starts, and tells cst to expect them.
 *
 * LD_PRELOAD names a descriptor, which the program may have closed; and ld.so complains aloud about
 * a name that leads nowhere. So each exec passes on the name that works now: this process's own
 * descriptor, or else cst's, or else none. It may run after vfork, so it uses only the stack.
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/channel.h"
#include "preload/next.h"

#define PREFIX "LD_PRELOAD="
#define SEPARATORS ": "

/* Our name within one of the variables of an environment. */
struct mention {
    size_t variables, index;
    char *start; /* NULL if there is none */
    size_t length;
};

static bool is_our_name(const char *name, size_t length)
{
    const struct handed_file *object = channel_object();
    return (length == strlen(object->own_path) && memcmp(name, object->own_path, length) == 0) ||
           (length == strlen(object->cst_path) && memcmp(name, object->cst_path, length) == 0);
}

static struct mention find_mention(char *const *environment)
{
    struct mention found = {0};
    for (; environment && environment[found.variables]; found.variables++) {
        char *name = environment[found.variables];
        if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        for (name += strlen(PREFIX); *(name += strspn(name, SEPARATORS));) {
            size_t length = strcspn(name, SEPARATORS);
            if (is_our_name(name, length))
                found = (struct mention){found.variables, found.variables, name, length};
            name += length;
        }
    }
    return found;
}

static bool survives_exec(const struct handed_file *file)
{
    return handed_file_is_at(file, file->own_path) && syscall(SYS_fcntl, file->fd, F_GETFD) == 0;
}

static const char *working_name(bool may_close_files)
{
    const struct handed_file *object = channel_object();
    if (!channel_ring(RING_NEWS))
        return "";
    if (!may_close_files && survives_exec(object))
        return object->own_path;
    return handed_file_is_at(object, object->cst_path) ? object->cst_path : "";
}

struct launch {
    enum wrapped function;
    const char *path;
    char *const *arguments;
    int fd;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int call_spawn(const struct launch *launch, char *const *environment)
{
    pid_t child;
    uint64_t before_ns = channel_now_ns();
    int failure = (launch->function == WRAPPED_posix_spawn ? NEXT(posix_spawn)
                                                           : NEXT(posix_spawnp))(
        &child, launch->path, launch->actions, launch->attributes, launch->arguments, environment);
    if (failure)
        return failure;
    channel_tell_of(child, before_ns, NEWS_EXEC, launch->path);
    if (launch->child)
        *launch->child = child;
    return 0;
}

static int call_next(const struct launch *launch, char *const *environment)
{
    if (launch->function == WRAPPED_posix_spawn || launch->function == WRAPPED_posix_spawnp)
        return call_spawn(launch, environment);
    channel_tell(NEWS_EXEC, launch->path);
    if (launch->function == WRAPPED_fexecve)
        NEXT(fexecve)(launch->fd, launch->arguments, environment);
    else if (launch->function == WRAPPED_execvpe)
        NEXT(execvpe)(launch->path, launch->arguments, environment);
    else
        NEXT(execve)(launch->path, launch->arguments, environment);
    int cause = errno;
    channel_tell(NEWS_EXEC_FAILED, "");
    errno = cause;
    return -1;
}

static int run(struct launch launch, char *const *environment)
{
    struct mention mention = find_mention(environment);
    if (!mention.start)
        return call_next(&launch, environment);
    int saved_errno = errno;
    const char *name = working_name(launch.actions), *old = environment[mention.index];
    errno = saved_errno;
    if (strlen(name) == mention.length && memcmp(name, mention.start, mention.length) == 0)
        return call_next(&launch, environment);

    char variable[strlen(old) + FD_PATH_SIZE], *copy[mention.variables + 1];
    char *end = mempcpy(variable, old, (size_t)(mention.start - old));
    stpcpy(stpcpy(end, name), mention.start + mention.length);
    memcpy(copy, environment, sizeof copy);
    copy[mention.index] = variable;
    return call_next(&launch, copy);
}

/* For execl and its like, whose arguments end with NULL and perhaps an environment. */
static int run_list(struct launch launch, const char *first, va_list rest, bool has_environment)
{
    size_t count = 0;
    va_list again;
    va_copy(again, rest);
    for (const char *argument = first; argument; argument = va_arg(again, const char *))
        count++;
    va_end(again);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    launch.arguments = arguments;
    return run(launch, has_environment ? va_arg(rest, char *const *) : environ);
}

/* system and popen read environ themselves. There, a name that has stopped working can only be
 * blanked where it stands. */
static void blank_dead_name(void)
{
    int saved_errno = errno;
    const struct handed_file *object = channel_object();
    struct mention mention = find_mention(environ);
    if (mention.start && !(memcmp(mention.start, object->own_path, mention.length) == 0
                               ? survives_exec(object)
                               : handed_file_is_at(object, object->cst_path))) {
        memset(mention.start, ':', mention.length);
        channel_tell_of(PRELOAD_UNKNOWN_PID, channel_now_ns(), NEWS_EXEC, "sh");
    }
    errno = saved_errno;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    return run((struct launch){WRAPPED_execve, path, .arguments = arguments}, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    return run((struct launch){WRAPPED_execve, path, .arguments = arguments}, environ);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return run((struct launch){WRAPPED_execvpe, name, .arguments = arguments}, environment);
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
    return run((struct launch){WRAPPED_execvpe, name, .arguments = arguments}, environ);
}

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[])
{
    return run((struct launch){WRAPPED_fexecve, arguments[0] ?: "", arguments, .fd = fd},
               environment);
}

#define EXEC_WITH_LIST(name, next, has_environment)                                               \
    EXPORTED int name(const char *path, const char *first, ...)                                   \
    {                                                                                             \
        va_list rest;                                                                             \
        va_start(rest, first);                                                                    \
        int result = run_list((struct launch){next, .path = path}, first, rest, has_environment); \
        va_end(rest);                                                                             \
        return result;                                                                            \
    }

EXEC_WITH_LIST(execl, WRAPPED_execve, false)
EXEC_WITH_LIST(execle, WRAPPED_execve, true)
EXEC_WITH_LIST(execlp, WRAPPED_execvpe, false)

EXPORTED int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const arguments[],
                         char *const environment[])
{
    return run(
        (struct launch){WRAPPED_posix_spawn, path, arguments, -1, child, actions, attributes},
        environment);
}

EXPORTED int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const arguments[],
                          char *const environment[])
{
    return run(
        (struct launch){WRAPPED_posix_spawnp, name, arguments, -1, child, actions, attributes},
        environment);
}

EXPORTED int system(const char *command)
{
    blank_dead_name();
    return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    blank_dead_name();
    return NEXT(popen)(command, mode);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
