#include "recorder/ptrace/exec.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/process/proc.h"
#include "recorder/procfs/procfs.h"

enum {
    WORD = sizeof(uint64_t),
    EXEC_WAIT_MS = 1000
};

/* A new program's stack: argc, the arguments and the environment, each list ended by 0, and then
 * pairs of a key and a value. One of those has the name that exec was given. */
static uint64_t find_file_name(const struct tracee *tracee, uint64_t environment)
{
    uint64_t at = environment, pair[2];
    while (tracee_read(tracee, at, pair, WORD) && pair[0])
        at += WORD;
    for (at += WORD; tracee_read(tracee, at, pair, sizeof pair) && pair[0]; at += sizeof pair)
        if (pair[0] == AT_EXECFN)
            return pair[1];
    return 0;
}

/* It does not if it names a script, whose interpreter runs, or a descriptor that exec has closed.
 */
static bool names_program(const struct tracee *tracee, uint64_t address, const struct stat *program)
{
    char name[PATH_MAX] = "";
    proc_read_memory(tracee->tid, address, name, sizeof name - 1);
    char *path = xasprintf("/proc/%d/%s/%s", tracee->tid, *name == '/' ? "root" : "cwd", name);
    struct stat named;
    bool same = stat(path, &named) == 0 && named.st_dev == program->st_dev &&
                named.st_ino == program->st_ino;
    free(path);
    return same;
}

/* No other stop is asked for until we return. If each try at a slow exec met one, it would never
 * end. */
static void detach_and_await_exec(struct tracee *tracee)
{
    struct task_stat before = {0}, now;
    procfs_stat(tracee->pid, 0, &before);
    tracee_detach(tracee);
    for (int waited_ms = 0;
         waited_ms < EXEC_WAIT_MS && procfs_stat(tracee->pid, 0, &now) && now.image == before.image;
         waited_ms++)
        usleep(1000);
}

void ptrace_redo_privileged_exec(struct tracee *tracee)
{
    static const char itself[] = "/proc/self/exe";
    char path[32];
    struct stat program;
    uint64_t stack = registers_stack_pointer(&tracee->registers), count;
    snprintf(path, sizeof path, "/proc/%d/exe", tracee->tid);
    if (stat(path, &program) < 0 || !tracee_read(tracee, stack, &count, WORD))
        return;
    if (!(program.st_mode & (S_ISUID | S_ISGID)) &&
        getxattr(path, "security.capability", NULL, 0) < 0)
        return;
    uint64_t arguments = stack + WORD, environment = arguments + (count + 1) * WORD;
    uint64_t name = find_file_name(tracee, environment);
    bool by_name = names_program(tracee, name, &program);

    /* The first stop is at the exit of the exec. The C library's loader makes the next call. */
    tracee->state = TRACEE_HELD;
    for (int stops = 0; stops < 2; stops++)
        if (!tracee_run_to_call(tracee))
            return;
    if (!by_name)
        name = tracee_scratch(tracee);
    struct system_call again = {.number = SYS_execve, .arguments = {name, arguments, environment}};
    if (!by_name && !tracee_write(tracee, name, itself, sizeof itself))
        return;
    registers_replace_call(tracee->tid, &again);
    detach_and_await_exec(tracee);
}
