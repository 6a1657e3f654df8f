/* tools/preload/ is a shared object that cst puts into a command with LD_PRELOAD. Its functions
 * hide those of the same name in the C library, call them, and count the bytes.
 *
 * It runs inside other people's programs, in any thread or signal handler. So it takes no lock,
 * allocates nothing, needs little stack and keeps errno. It makes its system calls with syscall(),
 * which is no cancellation point and is the same in every C library.
 *
 * This file finds the hidden functions: the next of each name in the dynamic linker's order.
 */
#pragma once

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))
/* The other models of thread-local storage may call malloc. */
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* clang-format off */
/* The allocator comes first, because a lookup that fails allocates its message. */
#define WRAPPED_FUNCTIONS(X) \
    X(malloc) X(calloc) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) \
    X(pvalloc) X(reallocarray) \
    X(read) X(readv) X(recv) X(recvfrom) X(recvmsg) X(recvmmsg) \
    X(__read_chk) X(__recv_chk) X(__recvfrom_chk) \
    X(write) X(writev) X(send) X(sendto) X(sendmsg) X(sendmmsg) X(sendfile) X(sendfile64) X(splice) \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) \
    X(_ZnwmSt11align_val_t) X(_ZnamSt11align_val_t) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t) \
    DELETE_OPERATORS(X)

#define DELETE_OPERATORS(X) \
    X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

enum wrapped {
#define NUMBER(name) WRAPPED_##name,
    WRAPPED_FUNCTIONS(NUMBER)
#undef NUMBER
    WRAPPED_COUNT
};
/* clang-format on */

extern __attribute__((visibility("hidden"))) void *next_functions[WRAPPED_COUNT];

/* Looks all of them up, once. NULL if there is no such function, or if the caller is that lookup.
 */
__attribute__((cold)) void *next_find(enum wrapped function);

#define NEXT(name)                                                                            \
    ((__typeof__(&(name)))(__atomic_load_n(&next_functions[WRAPPED_##name], __ATOMIC_RELAXED) \
                               ?: next_find(WRAPPED_##name)))
