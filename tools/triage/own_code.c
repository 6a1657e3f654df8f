#include "triage/own_code.h"

#include <string.h>

#include "base/io/file.h"
#include "profile/formats/named_frames.h"
#include "profile/stack_text.h"

/* By name, since without root a sample can show only the wrapper and never the call itself. */
static bool enters_kernel(const char *name)
{
    static const char *const prefixes[] = {"read",
                                           "write",
                                           "pread",
                                           "pwrite",
                                           "open",
                                           "close",
                                           "stat",
                                           "fstat",
                                           "lstat",
                                           "fxstat",
                                           "xstat",
                                           "lseek",
                                           "llseek",
                                           "access",
                                           "faccess",
                                           "send",
                                           "recv",
                                           "poll",
                                           "ppoll",
                                           "select",
                                           "epoll_",
                                           "ioctl",
                                           "fcntl",
                                           "getp",
                                           "getu",
                                           "geteuid",
                                           "getegid",
                                           "getentropy",
                                           "getg",
                                           "gettid",
                                           "getr",
                                           "getcwd",
                                           "getcontext",
                                           "getdents",
                                           "getdomainname",
                                           "getsock",
                                           "setsock",
                                           "uname",
                                           "sysinfo",
                                           "times",
                                           "mmap",
                                           "munmap",
                                           "mprotect",
                                           "madvise",
                                           "brk",
                                           "dup",
                                           "pipe",
                                           "kill",
                                           "sigaction",
                                           "sigproc",
                                           "pthread_sigmask",
                                           "sched_",
                                           "syscall",
                                           "futex",
                                           "unlink",
                                           "rename",
                                           "umask",
                                           "chdir",
                                           "ftruncate",
                                           "connect",
                                           "accept",
                                           "socket",
                                           "fork",
                                           "Fork",
                                           "clone",
                                           "wait",
                                           "lll_lock_wa",
                                           NULL};
    name += strspn(name, "_");
    name += has_prefix(name, "libc_") ? strlen("libc_") : 0;
    /* Some begin alike, and stay in user mode. */
    if (has_prefix(name, "timespec_") || strcmp(name, "sched_getcpu") == 0)
        return false;
    for (const char *const *prefix = prefixes; *prefix; prefix++)
        if (has_prefix(name, *prefix))
            return true;
    return false;
}

/* On arm64 this is not the kernel's outermost function: a fault enters by the same one. */
static bool dispatches_syscalls(const char *name)
{
    return has_prefix(name, "entry_SYSCALL") || has_prefix(name, "do_syscall") ||
           has_prefix(name, "el0_svc");
}

static void fill_path(struct own_code *own, struct own_path *path)
{
    const struct call *calls = own->calls.calls.items, *last_own = NULL;
    size_t count = own->calls.calls.count;
    bool in_main = false;
    path->truncated =
        count && strcmp(stack_table_string(own->table, calls[0].line.function), "[truncated]") == 0;
    vector_each (call, &own->calls.calls) {
        if (call_is_runtime(own->table, call))
            continue;
        last_own = call;
        if (!call->inlined)
            in_main = strcmp(stack_table_string(own->table, call->line.function), "main") == 0;
        /* An inlined helper is part of its function. But a compiler may inline a whole program
         * into main, and that name alone would say nothing. */
        if (!call->inlined || in_main)
            vector_push(&path->functions, call->line.function);
    }
    for (const struct call *call = last_own ? last_own + 1 : calls; count && call < calls + count;
         call++) {
        bool in_kernel = own->table->modules.items[call->module].kind == MODULE_KERNEL;
        const char *name = stack_table_string(own->table, call->line.function);
        if (last_own && !path->library_entry && !in_kernel)
            path->library_entry = call->line.function;
        if (last_own)
            path->in_syscall |= in_kernel ? dispatches_syscalls(name) : enters_kernel(name);
    }
}

const struct own_path *own_path_of(struct own_code *own, stack_id stack)
{
    struct own_path **path = vector_at(&own->paths, stack);
    if (!*path) {
        *path = xcalloc(1, sizeof **path);
        stack_table_calls(own->table, stack, &own->calls);
        fill_path(own, *path);
    }
    return *path;
}

string_id own_function_of(struct own_code *own, stack_id stack)
{
    const struct own_path *path = own_path_of(own, stack);
    return path->functions.count ? path->functions.items[path->functions.count - 1] : 0;
}

string_id own_named_function_of(struct own_code *own, stack_id stack)
{
    const struct own_path *path = own_path_of(own, stack);
    for (size_t i = path->functions.count; i > 0; i--) {
        const char *name = stack_table_string(own->table, path->functions.items[i - 1]);
        if (name_is_function(name))
            return path->functions.items[i - 1];
    }
    return 0;
}

void own_code_free(struct own_code *own)
{
    vector_each (path, &own->paths) {
        if (*path)
            vector_free(&(*path)->functions);
        free(*path);
    }
    vector_free(&own->paths);
    vector_free(&own->calls.calls);
}

void tallies_add(struct tallies *tallies, string_id function, stack_id stack, double amount)
{
    tallies->total += amount;
    if (!function)
        return;
    uint32_t *place = vector_at(&tallies->index, function);
    if (!*place) {
        vector_push(&tallies->list, (struct tally){.function = function});
        *place = (uint32_t)tallies->list.count;
    }
    struct tally *tally = &tallies->list.items[*place - 1];
    tally->amount += amount;
    /* A majority vote, which needs no table of all the stacks. */
    tally->stack_lead += tally->stack == stack ? amount : -amount;
    if (tally->stack_lead < 0) {
        tally->stack = stack;
        tally->stack_lead = -tally->stack_lead;
    }
}

static int compare_tallies(const void *a, const void *b)
{
    return COMPARE(((const struct tally *)b)->amount, ((const struct tally *)a)->amount);
}

void tallies_sort(struct tallies *tallies)
{
    vector_sort(&tallies->list, compare_tallies);
    vector_free(&tallies->index);
}

struct tally tallies_at(const struct tallies *tallies, size_t rank)
{
    return rank < tallies->list.count ? tallies->list.items[rank] : (struct tally){0};
}

void tallies_free(struct tallies *tallies)
{
    vector_free(&tallies->list);
    vector_free(&tallies->index);
}
