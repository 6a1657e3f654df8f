#include "doctor/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/proc.h"

static long setting(const char *path)
{
    long value;
    return file_read_number(path, &value) ? value : HOST_UNKNOWN;
}

static bool file_holds(const char *path, const char *word)
{
    char *content = file_read("%s", path);
    bool found = content && strstr(content, word);
    free(content);
    return found;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

struct host host_read(void)
{
    struct host host = {
        .paranoid = setting("/proc/sys/kernel/perf_event_paranoid"),
        .ptrace_scope = setting("/proc/sys/kernel/yama/ptrace_scope"),
        .kptr_restrict = setting("/proc/sys/kernel/kptr_restrict"),
        .capabilities = proc_own_capabilities("CapEff:"),
        .root_capabilities = proc_own_capabilities("CapBnd:"),
        .root = geteuid() == 0,
        .seccomp = proc_status_number(getpid(), "Seccomp:") != 0,
        .container = exists("/.dockerenv") || exists("/run/.containerenv") ||
                     exists("/run/systemd/container") || getenv("KUBERNETES_SERVICE_HOST"),
        .user_namespace = proc_in_user_namespace(),
        .virtual_machine = file_holds("/proc/cpuinfo", " hypervisor"),
        .lockdown = file_holds("/sys/kernel/security/lockdown", "[confidentiality]"),
    };
    uname(&host.system);
    host.wsl = strcasestr(host.system.release, "microsoft") != NULL;
    return host;
}

bool host_has(const struct host *host, int capability)
{
    return !host->user_namespace && (host->capabilities >> capability & 1);
}

bool host_root_has(const struct host *host, int capability)
{
    return !host->user_namespace && (host->root_capabilities >> capability & 1);
}

bool host_is_older_than(const struct host *host, int major, int minor)
{
    char *rest;
    long own_major = strtol(host->system.release, &rest, 10);
    long own_minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return own_major < major || (own_major == major && own_minor < minor);
}
