/* The settings that can explain a refusal. They never decide whether something works: trials do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/utsname.h>

enum {
    HOST_UNKNOWN = -1000 /* a setting that this kernel lacks or hides */
};

struct host {
    struct utsname system;
    long paranoid, ptrace_scope, kptr_restrict;
    uint64_t capabilities, root_capabilities; /* effective, and the bounding set */
    bool root, seccomp, container, user_namespace, virtual_machine, wsl, lockdown;
};

struct host host_read(void);
/* Whether this process holds a capability where perf_event looks for it, which is outside any
 * user namespace. */
bool host_has(const struct host *host, int capability);
/* Whether it would after sudo. */
bool host_root_has(const struct host *host, int capability);
bool host_is_older_than(const struct host *host, int major, int minor);
