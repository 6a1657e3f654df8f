/* The grammar of an event list: commas, braces and modifiers. events/lookup.c knows the names. */
#include "core/events/event.h"

#include <string.h>

#include "base/io/file.h"
#include "core/events/generic.h"
#include "core/events/lookup.h"
#include "core/uprobes/lookup.h"

static bool are_modifiers(const char *letters)
{
    return *letters && !letters[strspn(letters, "ukhpIGHD")];
}

/* Cuts the modifiers off "cycles:u" or "cpu/event=1/u", and returns a copy of them. */
static char *cut_modifiers(char *name)
{
    char *colon = strrchr(name, ':'), *slash = strrchr(name, '/');
    bool after_colon = colon && colon != name && are_modifiers(colon + 1);
    if (!after_colon && !(slash && are_modifiers(slash + 1)))
        return xstrdup("");
    char *modifiers = xstrdup((after_colon ? colon : slash) + 1);
    *(after_colon ? colon : slash + 1) = '\0';
    return modifiers;
}

/* Naming one privilege level excludes those not named; so too with guest and host. */
static int apply_modifiers(struct event *event, const char *letters, struct error *error)
{
    struct perf_event_attr *attr = &event->attr;
    if (strpbrk(letters, "ukh")) {
        attr->exclude_user = !strchr(letters, 'u');
        attr->exclude_kernel = !strchr(letters, 'k');
        attr->exclude_hv = !strchr(letters, 'h');
        event->scope_given = true;
    }
    if (strpbrk(letters, "GH")) {
        attr->exclude_guest = !strchr(letters, 'G');
        attr->exclude_host = !strchr(letters, 'H');
    }
    attr->exclude_idle = strchr(letters, 'I') != NULL;
    attr->pinned = strchr(letters, 'D') != NULL;
    unsigned precision = 0;
    for (const char *letter = letters; *letter; letter++)
        precision += *letter == 'p';
    if (precision > 3)
        return error_usage(error, "'%s' asks for more precision than :ppp.", event->name);
    attr->precise_ip = precision;
    return 0;
}

static int add_event(struct event_list *list, char *name, int group, const char *group_modifiers,
                     struct error *error)
{
    /* A probe takes no modifiers: "up" is a fine name for a function. */
    if (probe_is_named(name))
        return probe_lookup(list, name, error);
    char *own_modifiers = cut_modifiers(name);
    char *modifiers = xasprintf("%s%s", own_modifiers, group_modifiers);
    size_t first = list->events.count;
    int result = event_lookup(list, name, error);
    for (size_t i = first; result == 0 && i < list->events.count; i++) {
        struct event *event = &list->events.items[i];
        event->group = group;
        if (!*modifiers)
            continue;
        char *plain = event->name;
        event->name = xasprintf("%s%s%s", plain, has_extension(plain, "/") ? "" : ":", modifiers);
        free(plain);
        result = apply_modifiers(event, modifiers, error);
    }
    free(modifiers);
    free(own_modifiers);
    return result;
}

/* Like strsep at commas, except for those inside braces or between a PMU's slashes. */
static char *next_item(char **rest)
{
    if (!*rest)
        return NULL;
    char *item = *rest + strspn(*rest, " "), *end = item;
    if (*item == '{') {
        end += strcspn(end, "}");
    } else if (!has_prefix(item, "mem:") && !probe_is_named(item)) {
        end += strcspn(end, "/,");
        if (*end == '/')
            end += 1 + strcspn(end + 1, "/");
    }
    end += strcspn(end, ",");
    *rest = *end ? end + 1 : NULL;
    while (end > item && end[-1] == ' ')
        end--;
    *end = '\0';
    return item;
}

static int add_member(struct event_list *list, char *name, int group, const char *group_modifiers,
                      struct error *error)
{
    if (!*name)
        return error_usage(error, "the list of events has an empty name.");
    if (strpbrk(name, "{}"))
        return error_usage(error, "a brace is out of place in '%s'. A group reads {a,b}.", name);
    return add_event(list, name, group, group_modifiers, error);
}

static int add_group(struct event_list *list, char *text, struct error *error)
{
    char *close = strchr(text, '}');
    if (!close || (close[1] && !(close[1] == ':' && are_modifiers(close + 2))))
        return error_usage(error, "'%s' is not a group, which reads {a,b} or {a,b}:u.", text);
    const char *modifiers = close[1] ? close + 2 : "";
    *close = '\0';

    int group = 1;
    vector_each (event, &list->events)
        if (event->group >= group)
            group = event->group + 1;
    for (char *rest = text + 1, *name; (name = next_item(&rest));)
        if (add_member(list, name, group, modifiers, error) < 0)
            return -1;
    return 0;
}

int event_list_parse(struct event_list *list, const char *text, struct error *error)
{
    int result = 0;
    char *copy = xstrdup(text);
    for (char *rest = copy, *item; result == 0 && (item = next_item(&rest));)
        result = *item == '{' ? add_group(list, item, error) : add_member(list, item, 0, "", error);
    free(copy);
    return result;
}

void event_list_free(struct event_list *list)
{
    vector_each (event, &list->events) {
        free(event->name);
        free(event->unavailable);
        probe_free(event->probe);
    }
    vector_free(&list->events);
}

bool event_is_software(const struct event *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

bool event_is_clock(const struct event *event)
{
    return event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
           event_is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

bool event_needs_pmu(const struct event *event)
{
    uint32_t type = event->attr.type;
    return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
           type != PERF_TYPE_BREAKPOINT;
}

bool event_is_kernel_only(const struct event *event)
{
    /* System call tracepoints are handed the user's registers, so they count as user mode. */
    if (event->attr.type == PERF_TYPE_TRACEPOINT && !event->probe)
        return !has_prefix(event->name, "syscalls:");
    return event_is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
           event_is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS) ||
           event_is_software(event, SOFTWARE_CGROUP_SWITCHES);
}
