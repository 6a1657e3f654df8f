#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void add(struct notes *notes, const char *topic, const char *format, va_list arguments)
{
    char raw[2048];
    vsnprintf(raw, sizeof raw, format, arguments);

    struct text line = {0};
    text_add_printable_string(&line, raw);
    vector_each (known, &notes->lines) {
        if (strcmp(*known, line.bytes) == 0) {
            text_free(&line);
            return;
        }
    }
    if (topic)
        *vector_at(&notes->topics, notes->lines.count) = topic;
    vector_push(&notes->lines, line.bytes);
}

void notes_add(struct notes *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(notes, NULL, format, arguments);
    va_end(arguments);
}

void notes_add_on(struct notes *notes, const char *topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(notes, topic, format, arguments);
    va_end(arguments);
}

const char *notes_topic_of(const struct notes *notes, size_t index)
{
    return index < notes->topics.count ? notes->topics.items[index] : NULL;
}

void notes_copy(struct notes *to, const struct notes *from, const char *topic)
{
    for (size_t i = 0; i < from->lines.count; i++) {
        const char *own = notes_topic_of(from, i);
        if (!own || (topic && strcmp(own, topic) == 0))
            notes_add(to, "%s", from->lines.items[i]);
    }
}

void notes_free(struct notes *notes)
{
    vector_each (line, &notes->lines)
        free(*line);
    vector_free(&notes->lines);
    vector_free(&notes->topics);
}
