#include "core/events/spelling.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/io/file.h"
#include "core/events/generic.h"
#include "core/events/pfm.h"
#include "core/events/pmu.h"
#include "core/tracepoints/tracepoint.h"

/* Symbols do not say which system a tracepoint belongs to. These are the much used ones. */
static const char *const common_systems[] = {
    "sched", "syscalls", "raw_syscalls", "block",  "exceptions", "filemap",
    "kmem",  "signal",   "timer",        "vmscan", "workqueue",  "writeback",
};

static void visit_symbol(const char *symbol, event_name_visitor *visit, void *context)
{
    static const char *const call_prefixes[] = {"__x64_sys_", "__arm64_sys_"};
    if (has_prefix(symbol, "__traceiter_"))
        visit(symbol + strlen("__traceiter_"), context);
    for (size_t i = 0; i < ARRAY_LENGTH(call_prefixes); i++) {
        if (!has_prefix(symbol, call_prefixes[i]))
            continue;
        char name[SUGGESTION_LENGTH];
        snprintf(name, sizeof name, "sys_enter_%s", symbol + strlen(call_prefixes[i]));
        visit(name, context);
        snprintf(name, sizeof name, "sys_exit_%s", symbol + strlen(call_prefixes[i]));
        visit(name, context);
    }
}

/* Visits the tracepoints' names, without their systems. */
static void each_bare_name(event_name_visitor *visit, void *context)
{
    char *symbols = file_read("/proc/kallsyms");
    for (char *rest = symbols, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "\t")] = '\0'; /* a module's name follows the tab */
        const char *space = strrchr(line, ' ');
        if (space)
            visit_symbol(space + 1, visit, context);
    }
    free(symbols);
}

struct spelling_check {
    char *system; /* as typed, or corrected; NULL for a bare name */
    bool system_corrected, names_known, matched;
    struct suggestions near; /* of the bare name */
};

static void check_system(struct spelling_check *check)
{
    struct suggestions near = {.typed = check->system};
    for (size_t i = 0; i < ARRAY_LENGTH(common_systems); i++)
        suggestions_consider(&near, common_systems[i], common_systems[i]);
    if (near.count && near.distance == 1 && !strpbrk(check->system, "*?[")) {
        free(check->system);
        check->system = xstrdup(near.names[0]);
        check->system_corrected = true;
    }
}

static void check_name(const char *name, void *context)
{
    struct spelling_check *check = context;
    check->names_known |= strcmp(name, "sched_switch") == 0;
    check->matched |= fnmatch(check->near.typed, name, 0) == 0;
    suggestions_consider(&check->near, name, name);
}

/* The caller frees check.system. */
static struct spelling_check check_spelling(const char *pattern)
{
    const char *colon = strchr(pattern, ':');
    struct spelling_check check = {.near.typed = colon ? colon + 1 : pattern};
    if (colon) {
        check.system = xstrndup(pattern, colon - pattern);
        check_system(&check);
    }
    each_bare_name(check_name, &check);
    return check;
}

/* Probes that were added at run time have no symbol. */
static bool is_probe_system(const char *system)
{
    return strstr(system, "probe") || has_prefix(system, "sdt_") || has_prefix(system, "user_") ||
           strcmp(system, "ftrace") == 0;
}

bool event_spelling_may_be_tracepoint(const char *pattern)
{
    struct spelling_check check = check_spelling(pattern);
    bool possible = check.matched || (check.system && is_probe_system(check.system));
    if (!check.names_known)
        possible = strpbrk(pattern, ":_");
    free(check.system);
    return possible && !check.system_corrected;
}

static void suggest_from_symbols(struct suggestions *near)
{
    struct spelling_check check = check_spelling(near->typed);
    for (size_t i = 0; i < check.near.count; i++) {
        const char *bare = check.near.names[i];
        char *name = check.system ? xasprintf("%s:%s", check.system, bare) : xstrdup(bare);
        suggestions_consider(near, name, name);
        free(name);
    }
    free(check.system);
}

static void consider(const char *name, void *suggestions)
{
    suggestions_consider(suggestions, name, name);
}

int event_spelling_error(const char *name, bool tracefs_readable, struct error *error)
{
    struct suggestions near = {.typed = name};
    event_generic_suggest(&near);
    pmu_event_names(consider, &near);
    if (tracefs_readable)
        tracepoint_suggest(&near);
    else
        suggest_from_symbols(&near);
    if (!near.count)
        event_pfm_names(consider, &near);
    if (!near.count && strchr(name, ':')) {
        /* Perhaps "cylces:x", whose first part is near to something. */
        char *first_part = xstrndup(name, strcspn(name, ":"));
        near.typed = first_part;
        event_generic_suggest(&near);
        free(first_part);
    }
    if (!near.count && (strchr(name, '.') || strstr(name, "::")))
        return error_usage(error,
                           "no event '%s'. A vendor's name needs libpfm4 (package libpfm4-dev), "
                           "which must know this CPU. `cst count --list` shows all.",
                           name);
    return error_usage(error, "no event '%s'.%s `cst count --list` shows all.", name,
                       suggestions_sentence(&near));
}
