#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void notes_add(struct notes *notes, const char *format, ...)
{
    char raw[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    struct text line = {0};
    text_add_printable(&line, raw, strlen(raw));
    vector_each (known, &notes->lines) {
        if (strcmp(*known, line.bytes) == 0) {
            text_free(&line);
            return;
        }
    }
    vector_push(&notes->lines, line.bytes);
}

void notes_free(struct notes *notes)
{
    vector_each (line, &notes->lines)
        free(*line);
    vector_free(&notes->lines);
}
