/* Finds tracepoints by name. libtracefs lists them, and libtraceevent parses the formats of those
 * that match: there are thousands, and reading them all would take longer than most runs. */
#include "core/tracepoints/tracepoint.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/intern.h"
#include "base/io/file.h"
#include "core/tracepoints/tracefs_root.h"

#ifdef HAVE_LIBTRACEFS
#include <tracefs.h>
#include <unistd.h>

static struct tep_handle *parser;
static struct intern loaded_names;
static VECTOR(struct tracepoint *) loaded; /* by the id of the name */

struct name_list {
    VECTOR(char *) names;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void name_list_free(struct name_list *list)
{
    vector_each (name, &list->names)
        free(*name);
    vector_free(&list->names);
}

static void list_system(const char *root, const char *system, const char *pattern,
                        struct name_list *list)
{
    char **events = tracefs_system_events(root, system);
    for (char **event = events; event && *event; event++)
        if (fnmatch(pattern, *event, 0) == 0)
            vector_push(&list->names, xasprintf("%s:%s", system, *event));
    tracefs_list_free(events);
}

/* The full names that match, sorted. */
static void list_names(const char *root, const char *pattern, struct name_list *list)
{
    const char *colon = strchr(pattern, ':');
    char *system_pattern = colon ? xstrndup(pattern, (size_t)(colon - pattern)) : xstrdup("*");
    char **systems = tracefs_event_systems(root);
    for (char **system = systems; system && *system; system++)
        if (fnmatch(system_pattern, *system, 0) == 0)
            list_system(root, *system, colon ? colon + 1 : pattern, list);
    tracefs_list_free(systems);
    free(system_pattern);
    vector_sort(&list->names, compare_names);
}

static struct tep_handle *parser_new(void)
{
    tep_set_loglevel(TEP_LOG_NONE);
    struct tep_handle *tep = tep_alloc();
    enum tep_endian endian = tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;
    tep_set_file_bigendian(tep, endian);
    tep_set_local_bigendian(tep, endian);
    tep_set_long_size(tep, sizeof(long));
    tep_set_page_size(tep, getpagesize());
    return tep;
}

static struct tep_event *read_format(const char *root, const char *name, struct error *error)
{
    const char *event = strchr(name, ':') + 1;
    char *system = xstrndup(name, (size_t)(event - 1 - name));
    char *source = file_read("%s/events/%s/%s/format", root, system, event);
    struct tep_event *format = NULL;
    if (!source) {
        error_errno(error, "cannot read the format of %s", name);
    } else {
        if (!parser)
            parser = parser_new();
        /* A print format that the library cannot follow is an error that still gives the fields. */
        tep_parse_event(parser, source, strlen(source), system);
        format = tep_find_event_by_name(parser, system, event);
        if (!format)
            error_set(error, EINVAL, "libtraceevent cannot parse the format of %s", name);
    }
    free(source);
    free(system);
    return format;
}

static const struct tracepoint *load(const char *root, const char *name, struct error *error)
{
    uint32_t index = intern_add_string(&loaded_names, name);
    struct tracepoint **slot = vector_at(&loaded, index);
    if (*slot)
        return *slot;
    struct tep_event *format = read_format(root, name, error);
    if (!format)
        return NULL;
    *slot = xmalloc(sizeof **slot);
    **slot = (struct tracepoint){
        .name = intern_get(&loaded_names, index), .id = (uint64_t)format->id, .format = format};
    return *slot;
}

int tracepoint_match(const char *pattern, void (*found)(const struct tracepoint *, void *context),
                     void *context, struct error *error)
{
    const char *root = tracefs_root(error);
    if (!root)
        return -1;
    struct name_list list = {0};
    list_names(root, pattern, &list);
    int count = (int)list.names.count;
    vector_each (name, &list.names) {
        const struct tracepoint *tracepoint = load(root, *name, error);
        if (!tracepoint) {
            count = -1;
            break;
        }
        found(tracepoint, context);
    }
    name_list_free(&list);
    return count;
}

int tracepoint_names(void (*visit)(const char *name, void *context), void *context,
                     struct error *error)
{
    const char *root = tracefs_root(error);
    if (!root)
        return -1;
    struct name_list list = {0};
    list_names(root, "*", &list);
    vector_each (name, &list.names)
        visit(*name, context);
    name_list_free(&list);
    return 0;
}

int tracepoint_field_offset(const struct tracepoint *tracepoint, const char *field)
{
    const struct tep_format_field *found = tep_find_field(tracepoint->format, field);
    return found ? found->offset : -1;
}

#else

int tracepoint_field_offset(UNUSED const struct tracepoint *tracepoint, UNUSED const char *field)
{
    return -1;
}

static int not_built(struct error *error)
{
    return error_set(error, ENOTSUP,
                     "this cst was built without libtracefs, so it has no kernel tracepoints. "
                     "Install libtracefs-dev and run `make` again.");
}

int tracepoint_match(UNUSED const char *pattern,
                     UNUSED void (*found)(const struct tracepoint *, void *context),
                     UNUSED void *context, struct error *error)
{
    return not_built(error);
}

int tracepoint_names(UNUSED void (*visit)(const char *name, void *context), UNUSED void *context,
                     struct error *error)
{
    return not_built(error);
}

#endif

static void consider(const char *name, void *context)
{
    struct suggestions *suggestions = context;
    bool typed_system = strchr(suggestions->typed, ':');
    suggestions_consider(suggestions, typed_system ? name : strchr(name, ':') + 1, name);
}

void tracepoint_suggest(struct suggestions *suggestions)
{
    struct error unlisted; /* then there is nothing to offer */
    tracepoint_names(consider, suggestions, &unlisted);
}
