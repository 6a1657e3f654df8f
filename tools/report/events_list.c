/* Events one by one. */
#include <string.h>

#include "base/clock.h"
#include "cli/report.h"
#include "models/trace/json_line.h"
#include "profile/stack_text.h"
#include "report/events.h"

struct listing {
    FILE *stream;
    struct text line;
};

/* Those that are known and plain. The rest, such as a waker's stack, is in the JSON. */
static void add_fields(struct text *line, struct event_view *view)
{
    json_t *fields = event_fields(view);
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        const char *key = json_object_iter_key(at), *value = event_field(view, key);
        if (!value || strcmp(key, "duration_ns") == 0)
            continue;
        text_add_char(line, ' ');
        text_add_printable_string(line, key);
        text_add_char(line, '=');
        text_add_shell_word(line, value);
    }
    const char *waker =
        json_string_value(json_object_get(json_object_get(fields, "waker"), "comm"));
    if (waker) {
        text_add(line, " waker=");
        text_add_shell_word(line, waker);
    }
}

static void describe(struct text *line, struct event_view *view)
{
    const struct stored_event *event = view->event;
    const struct recording *recording = view->source->recording;
    const struct stored_thread *thread = &recording->threads.items[event->thread];
    text_printf(line, "%11.6f s %10s  %d ",
                (double)(int64_t)(event->time_ns - recording->run.start_ns) / 1e9,
                event->duration_ns >= 0 ? duration_text((uint64_t)event->duration_ns).text : "",
                thread->tid);
    text_add_printable_string(line, thread->name);
    text_add(line, "  ");
    text_add_printable_string(line, event->name);
    add_fields(line, view);
    if (event->stack != EMPTY_STACK) {
        text_printf(line, "\n%26s", "");
        stack_text_brief(line, view->source->table, event->stack);
    }
    text_add_char(line, '\n');
}

static void print_text(struct event_view *view, void *context)
{
    struct listing *listing = context;
    text_truncate(&listing->line, 0);
    describe(&listing->line, view);
    fputs(listing->line.bytes, listing->stream);
}

/* The stored text goes out as it is, since parsing would round 64-bit numbers; but only if it is
 * an object on one line. */
static const char *checked_fields(const char *fields)
{
    json_t *parsed = json_loads(fields, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    bool valid = json_is_object(parsed) && !strpbrk(fields, "\r\n");
    json_decref(parsed);
    return valid ? fields : "null";
}

static void print_json(struct event_view *view, void *context)
{
    struct listing *listing = context;
    struct text *line = &listing->line;
    const struct stored_event *event = view->event;
    const struct stored_thread *thread = &view->source->recording->threads.items[event->thread];
    text_truncate(line, 0);
    json_line_number(line, "{\"time_ns\":", event->time_ns, true);
    json_line_number(line, ",\"pid\":", (uint64_t)thread->pid, thread->pid >= 0);
    json_line_number(line, ",\"tid\":", (uint64_t)thread->tid, thread->tid >= 0);
    json_line_string(line, ",\"comm\":", thread->name);
    json_line_number(line, ",\"cpu\":", (uint64_t)event->cpu, event->cpu >= 0);
    json_line_string(line, ",\"event\":", event->name);
    json_line_number(line, ",\"duration_ns\":", (uint64_t)event->duration_ns,
                     event->duration_ns >= 0);
    text_printf(line, ",\"fields\":%s,\"stack\":", checked_fields(event->fields));
    stack_text_json(line, view->source->table, event->stack);
    fprintf(listing->stream, "%s}\n", line->bytes);
}

int events_list(const struct event_source *source, bool as_json, FILE *stream, struct error *error)
{
    struct listing listing = {.stream = stream};
    int status = events_each(source, true, as_json ? print_json : print_text, &listing, error);
    text_free(&listing.line);
    return status;
}

struct long_event {
    int64_t duration_ns;
    char *line;
};

struct longest {
    VECTOR(struct long_event) events; /* longest first */
    size_t limit;
};

static void consider(struct event_view *view, void *context)
{
    struct longest *longest = context;
    size_t at = longest->events.count;
    while (at && longest->events.items[at - 1].duration_ns < view->event->duration_ns)
        at--;
    if (at >= longest->limit || view->event->duration_ns < 0)
        return;
    struct text line = {0};
    describe(&line, view);
    vector_push(&longest->events, (struct long_event){0});
    struct long_event *events = longest->events.items;
    memmove(events + at + 1, events + at, (longest->events.count - 1 - at) * sizeof *events);
    events[at] = (struct long_event){view->event->duration_ns, line.bytes};
    if (longest->events.count > longest->limit)
        free(events[--longest->events.count].line);
}

int events_print_longest(const struct event_source *source, size_t limit, FILE *stream,
                         struct error *error)
{
    struct longest longest = {.limit = limit};
    int status = events_each(source, true, consider, &longest, error);
    fputs(longest.events.count ? "The longest:\n" : "", stream);
    vector_each (event, &longest.events) {
        fputs(event->line, stream);
        free(event->line);
    }
    fputs(longest.events.count ? "\n" : "", stream);
    vector_free(&longest.events);
    return status;
}
