#include "core/uprobes/lookup.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/own_command.h"
#include "core/perf.h"
#include "core/uprobes/definitions.h"
#include "core/uprobes/returns.h"

enum {
    /* Each takes a descriptor for each thread and CPU, and milliseconds to remove. */
    PROBES_MAX = 256
};

static const char *const prefixes[] = {
    [PROBE_ENTRY] = "uprobe:", [PROBE_RETURN] = "uretprobe:", [PROBE_USDT] = "usdt:"};

static int kind_of(const char *name)
{
    for (int kind = PROBE_ENTRY; kind <= PROBE_USDT; kind++)
        if (has_prefix(name, prefixes[kind]))
            return kind;
    return -1;
}

bool probe_is_named(const char *name)
{
    return kind_of(name) >= 0;
}

void probe_list_add(struct probe_list *list, const char *name, const struct probe_site *site)
{
    struct probe *named = NULL;
    if (list->probes.count > PROBES_MAX * 16)
        return;
    vector_each (probe, &list->probes) {
        if (strcmp(probe->name, name) == 0)
            named = probe;
        vector_each (known, &probe->sites)
            if (known->offset == site->offset)
                return;
    }
    if (!named) {
        vector_push(&list->probes, (struct probe){.name = xstrdup(name)});
        named = &list->probes.items[list->probes.count - 1];
    }
    vector_push(&named->sites, *site);
}

static void probe_list_free(struct probe_list *list)
{
    vector_each (probe, &list->probes) {
        free(probe->name);
        vector_free(&probe->sites);
    }
    vector_free(&list->probes);
}

void probe_free(struct probe *probe)
{
    if (!probe)
        return;
    free(probe->name);
    free(probe->path);
    vector_free(&probe->sites);
    free(probe);
}

/* An error that is kept becomes a note in files, which must not hold the command's arguments. */
static int check_access(bool is_kept, struct error *error)
{
    if (!perf_user_allowed())
        return error_set(error, EACCES, "a probe needs perf_event: %s.", perf_restriction());
    if (probe_definitions_check(error) == 0)
        return 0;
    int code = error->code;
    if (code != EACCES || geteuid() == 0)
        return -1;
    char *command = is_kept ? NULL : own_command_line();
    error_set(error, code,
              "a probe changes a program's code, which takes root (CAP_SYS_ADMIN). %s%s",
              command ? "Run: sudo " : "Run the same command with sudo.", command ?: "");
    free(command);
    return -1;
}

static uint64_t function_id(const struct probe_file *file, const struct probe *probe)
{
    return (file->identity * UINT64_C(0x9e3779b97f4a7c15) + probe->sites.items->offset) << 1 | 1;
}

/* Until here, a return probe's sites are the starts of its functions. */
static void move_to_returns(struct probe_file *file, struct probe *probe, bool follow_tail_calls)
{
    struct probe_returns returns = {0};
    vector_each (start, &probe->sites)
        probe_returns_find(file, probe_file_address(file, start->offset), follow_tail_calls,
                           &returns);
    probe->sites.count = 0;
    vector_each (site, &returns.sites)
        vector_push(&probe->sites, *site);
    probe->incomplete = returns.incomplete;
    vector_free(&returns.sites);
}

static int add_events(struct event_list *list, struct probe_list *found, enum probe_kind kind,
                      struct probe_file *file, const char *typed_path, struct error *error)
{
    if (found->probes.count > PROBES_MAX)
        return error_usage(error, "more than %d names in %s match. Narrow the pattern.", PROBES_MAX,
                           file->path);
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .size = sizeof attr};
    bool allowed = check_access(list->keep_unavailable, error) == 0;
    if (!allowed && !list->keep_unavailable)
        return -1;
    vector_each (match, &found->probes) {
        struct event event = {.attr = attr, .probe = xmalloc(sizeof *match)};
        event.name = xasprintf("%s%s:%s", prefixes[kind], typed_path, match->name);
        match->kind = kind;
        match->path = xstrdup(file->path);
        match->function_id = function_id(file, match);
        if (kind == PROBE_RETURN)
            move_to_returns(file, match, list->follow_tail_calls);
        *event.probe = *match;
        /* Equal attrs mean the same event. Its tracepoints have no ids until it is defined. */
        event.attr.config2 = kind;
        event.attr.config1 = match->function_id;
        if (!allowed)
            event.unavailable = memcpy(xmalloc(sizeof *error), error, sizeof *error);
        vector_push(&list->events, event);
    }
    found->probes.count = 0; /* the events own them now */
    return 0;
}

int probe_lookup(struct event_list *list, const char *name, struct error *error)
{
    int kind = kind_of(name);
    if (kind < 0)
        return error_usage(error, "'%s' names no probe.", name);
    const char *start = strchr(name, ':') + 1, *colon = strchr(start, ':');
    if (!colon || colon == start || !colon[1])
        return error_usage(error, "'%s' is not %sPATH:%s.", name, prefixes[kind],
                           kind == PROBE_USDT ? "[PROVIDER:]NAME" : "FUNCTION");
    char *path = xstrndup(start, colon - start);
    struct probe_file file;
    struct probe_list found = {0};
    int result = probe_file_open(&file, path, error);
    if (result == 0)
        result = kind == PROBE_USDT ? probe_find_usdt(&file, colon + 1, &found, error)
                                    : probe_find_functions(&file, colon + 1, kind, &found, error);
    if (result == 0)
        result = add_events(list, &found, kind, &file, path, error);
    probe_list_free(&found);
    probe_file_close(&file);
    free(path);
    return result;
}

int probe_list_usdt(const char *path, void (*visit)(const char *name, void *context), void *context,
                    struct error *error)
{
    struct probe_file file;
    struct probe_list found = {0};
    int result = probe_file_open(&file, path, error);
    if (result == 0)
        result = probe_find_usdt(&file, "*", &found, error);
    vector_each (probe, &found.probes) {
        char *name = xasprintf("usdt:%s:%s", path, probe->name);
        visit(name, context);
        free(name);
    }
    probe_list_free(&found);
    probe_file_close(&file);
    return result;
}

bool probe_reads_memory(const struct probe *probe)
{
    vector_each (site, &probe->sites)
        for (size_t i = 0; i < site->operand_count; i++)
            if (site->operands[i].place == OPERAND_MEMORY)
                return true;
    return false;
}
