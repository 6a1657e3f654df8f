/* Reads -e, and answers --list. */
#include "trace/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "core/tracepoint.h"

struct known_event {
    const char *name, *meaning;
};

static const struct known_event unprivileged[] = {
    {"cst:mark", "the program called cst_mark"},
    {"cst:span", "a span of cst.h began or ended"},
    {"cst:request", "a request of cst.h began or ended"},
    {"cst:switch", "a thread left a CPU, or got one"},
    {"marks", "cst:mark, cst:span and cst:request"},
    {"page-faults", "a page fault"},
    {"minor-faults", "a page fault that was served from memory"},
    {"major-faults", "a page fault that waited for storage"},
};

static int add_own(struct timeline_options *options, const char *pattern, struct error *error)
{
    bool *const wanted[ENTRY_KIND_COUNT] = {[ENTRY_SWITCH] = &options->switches,
                                            [ENTRY_MARK] = &options->marks,
                                            [ENTRY_SPAN] = &options->spans,
                                            [ENTRY_REQUEST] = &options->requests};
    struct suggestions near = {.typed = pattern};
    bool matched = false;
    for (enum entry_kind kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
        if (!wanted[kind])
            continue;
        suggestions_consider(&near, entry_kind_name(kind), entry_kind_name(kind));
        if (fnmatch(pattern, entry_kind_name(kind), 0) == 0)
            matched = *wanted[kind] = true;
    }
    if (matched)
        return 0;
    return error_usage(error, "no event '%s'.%s `cst trace --list` shows all.", pattern,
                       suggestions_sentence(&near));
}

/* Moves cst's own events into `options`, and leaves the kernel's in `others`. */
static int split_names(char *names, struct timeline_options *options, struct text *others,
                       struct error *error)
{
    for (char *name; (name = strsep(&names, ","));) {
        name += strspn(name, " ");
        if (!*name)
            return error_usage(error, "the list of events has an empty name.");
        if (strcmp(name, "marks") == 0)
            options->marks = options->spans = options->requests = true;
        else if (!has_prefix(name, "cst:"))
            text_printf(others, "%s%s", others->length ? "," : "", name);
        else if (add_own(options, name, error) < 0)
            return -1;
    }
    return 0;
}

static void drop_repeats(struct event_list *list)
{
    struct event *events = list->events.items;
    size_t kept = 0;
    for (size_t i = 0; i < list->events.count; i++) {
        bool repeat = false;
        for (size_t earlier = 0; earlier < kept && !repeat; earlier++)
            repeat = memcmp(&events[earlier].attr, &events[i].attr, sizeof events->attr) == 0;
        if (repeat)
            free(events[i].name);
        else
            events[kept++] = events[i];
    }
    list->events.count = kept;
}

int selection_add(struct selection *selection, const char *names, struct error *error)
{
    struct text others = {0};
    char *copy = xstrdup(names);
    int result = split_names(copy, &selection->options, &others, error);
    if (result == 0 && others.length)
        result = event_list_parse(&selection->list, others.bytes, error);
    text_free(&others);
    free(copy);
    if (result < 0)
        return -1;

    drop_repeats(&selection->list);
    vector_each (event, &selection->list.events)
        if (event_is_clock(event) || event_needs_pmu(event))
            return error_usage(error,
                               "'%s' happens too often to record each time. `cst sample -e %s` "
                               "shows where, and `cst count -e %s` how often.",
                               event->name, event->name, event->name);
    selection->options.events = selection->list.events.items;
    selection->options.event_count = selection->list.events.count;
    return 0;
}

struct listing {
    const char *pattern;
    FILE *stream;
    size_t shown;
};

static void list_event(struct listing *listing, const char *name, const char *meaning)
{
    const char *pattern = listing->pattern, *colon = strchr(name, ':');
    if (pattern && !strstr(name, pattern) && fnmatch(pattern, name, 0) != 0 &&
        !(colon && fnmatch(pattern, colon + 1, 0) == 0))
        return;
    fprintf(listing->stream, "%-44s %s\n", name, meaning);
    listing->shown++;
}

static void list_tracepoint(const char *name, void *context)
{
    list_event(context, name, "tracepoint");
}

int selection_list(const char *pattern, FILE *stream, struct error *error)
{
    struct listing listing = {pattern, stream, 0};
    for (size_t i = 0; i < ARRAY_LENGTH(unprivileged); i++)
        list_event(&listing, unprivileged[i].name, unprivileged[i].meaning);
    if (tracepoint_names(list_tracepoint, &listing, error) < 0) {
        if (!listing.shown)
            return -1;
        fflush(stream);
        fprintf(stderr, "Not listed: %s\n", error->message);
    }
    return listing.shown ? 0 : error_usage(error, "no event matches '%s'.", pattern);
}
