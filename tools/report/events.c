/* Selecting events, and counting them by stack. */
#include "report/events.h"

#include <string.h>

#include "query/choices.h"

static const char *const COMMON_KEYS[] = {"event", "thread", "tid", "pid", "cpu", "duration_ms"};

struct walk {
    const struct event_source *source;
    bool filtered;
    void (*visit)(struct event_view *, void *);
    void *context;
    uint64_t from_wall_ns, to_wall_ns;
    struct intern keys, events; /* seen so far */
};

json_t *event_fields(struct event_view *view)
{
    if (!view->fields) /* Jansson's integers have 63 bits, and an address may have 64 */
        view->fields =
            json_loads(view->event->fields, JSON_ALLOW_NUL, NULL)
                ?: json_loads(view->event->fields, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    return view->fields;
}

static const char *whole_number(struct event_view *view, long long value, bool known)
{
    snprintf(view->number, sizeof view->number, "%lld", value);
    return known ? view->number : NULL;
}

const char *event_field(struct event_view *view, const char *key)
{
    const json_t *value = json_object_get(event_fields(view), key);
    if (json_is_integer(value))
        return whole_number(view, json_integer_value(value), true);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (!json_is_real(value))
        return json_string_value(value);
    snprintf(view->number, sizeof view->number, "%.17g", json_real_value(value));
    return view->number;
}

/* As event_field, for any key. NULL if the event has no such key. */
static const char *event_value(struct event_view *view, const char *key)
{
    const struct stored_event *event = view->event;
    const struct stored_thread *thread = &view->source->recording->threads.items[event->thread];
    if (strcmp(key, "event") == 0)
        return event->name;
    if (strcmp(key, "thread") == 0)
        return thread->name;
    if (strcmp(key, "tid") == 0)
        return whole_number(view, thread->tid, thread->tid >= 0);
    if (strcmp(key, "pid") == 0)
        return whole_number(view, thread->pid, thread->pid >= 0);
    if (strcmp(key, "cpu") == 0)
        return whole_number(view, event->cpu, event->cpu >= 0);
    if (strcmp(key, "duration_ms") != 0)
        return event_field(view, key);
    snprintf(view->number, sizeof view->number, "%.6f", (double)event->duration_ns / 1e6);
    return event->duration_ns >= 0 ? view->number : NULL;
}

/* Events of one name have the same fields, or nearly, so the first of each name is enough. */
static void learn_keys(struct walk *walk, struct event_view *view)
{
    uint32_t known = intern_count(&walk->events);
    bool is_new = intern_add_string(&walk->events, view->event->name) == known;
    json_t *fields = is_new ? event_fields(view) : view->fields;
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at))
        intern_add_string(&walk->keys, json_object_iter_key(at));
}

static void on_event(const struct stored_event *event, void *context)
{
    struct walk *walk = context;
    const struct stored_run *run = &walk->source->recording->run;
    uint64_t wall_ns = run->start_wall_ns + event->time_ns - run->start_ns;
    uint64_t length_ns = event->duration_ns > 0 ? (uint64_t)event->duration_ns : 0;
    struct event_view view = {.source = walk->source, .event = event};
    bool selected = wall_ns + length_ns >= walk->from_wall_ns && wall_ns < walk->to_wall_ns;
    vector_each (condition, &walk->source->query->where.conditions)
        selected &=
            !walk->filtered || condition_holds(condition, event_value(&view, condition->key));
    if (selected)
        walk->visit(&view, walk->context);
    learn_keys(walk, &view);
    json_decref(view.fields);
}

static int check_key(const struct walk *walk, const char *key, struct error *error)
{
    uint32_t id;
    if (intern_find(&walk->keys, key, strlen(key), &id))
        return 0;
    struct choices choices = {.typed = key};
    for (id = 0; id < intern_count(&walk->keys); id++)
        choices_add(intern_get(&walk->keys, id), &choices);
    error_usage(error, "no event has the key '%s'.%s", key, choices_sentence(&choices));
    choices_free(&choices);
    return -1;
}

int events_each(const struct event_source *source, bool filtered,
                void (*visit)(struct event_view *, void *), void *context, struct error *error)
{
    const struct query *query = source->query;
    uint64_t start_wall_ns = source->recording->run.start_wall_ns;
    struct walk walk = {source,
                        filtered,
                        visit,
                        context,
                        .from_wall_ns = time_spec_wall_ns(query->from, start_wall_ns, 0),
                        .to_wall_ns = time_spec_wall_ns(query->to, start_wall_ns, UINT64_MAX)};
    if (walk.from_wall_ns >= walk.to_wall_ns)
        return error_usage(error, "--from must be earlier than --to.");
    for (size_t i = 0; i < ARRAY_LENGTH(COMMON_KEYS); i++)
        intern_add_string(&walk.keys, COMMON_KEYS[i]);
    int status = recording_each_event(source->recording, on_event, &walk, error);
    vector_each (condition, &query->where.conditions)
        status = status ?: check_key(&walk, condition->key, error);
    for (size_t i = 0; i < query->by.count; i++)
        status = status ?: check_key(&walk, query->by.items[i], error);
    intern_free(&walk.keys);
    intern_free(&walk.events);
    return status;
}

static label_set_id with_key(struct event_view *view, label_set_id set, const char *key)
{
    const char *value = event_value(view, key);
    return value ? labels_with(view->source->table, set, key, value) : set;
}

static void count_event(struct event_view *view, void *profile)
{
    struct stack_table *table = view->source->table;
    const struct query *query = view->source->query;
    struct profile_row row = {.thread = stack_table_add_string(table, event_value(view, "thread")),
                              .stack =
                                  stack_table_push(table, view->event->stack,
                                                   stack_table_add_label(table, view->event->name)),
                              .amount = {.weight = 1},
                              .labels = with_key(view, NO_LABELS, "event")};
    vector_each (condition, &query->where.conditions)
        row.labels = with_key(view, row.labels, condition->key);
    for (size_t i = 0; i < query->by.count; i++)
        row.labels = with_key(view, row.labels, query->by.items[i]);
    profile_add_amount(profile, row, 0, 0);
}

struct profile *events_profile(const struct event_source *source, struct error *error)
{
    const struct recording *recording = source->recording;
    const struct stream *stream = recording_stream(recording, STREAM_EVENTS);
    struct profile *profile = profile_new(source->table);
    profile->title = recording->run.shared_title;
    profile->event = "events";
    profile->source = stream->source;
    profile->lost = stream->lost;
    profile->uncounted = true; /* every one was counted, so there is no sampling error to show */
    profile->start_wall_ns = recording->run.start_wall_ns;
    profile->start_ns = recording->run.start_ns;
    profile->end_ns = recording->run.end_ns;
    profile->notes = &recording->notes;
    if (events_each(source, false, count_event, profile, error) == 0)
        return profile;
    profile_free(profile);
    return NULL;
}
