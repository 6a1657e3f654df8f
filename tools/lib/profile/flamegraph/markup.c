#include "profile/flamegraph/markup.h"

#include <string.h>

#include "base/text.h"

/* Writes each character of `special` by `format`, which takes its code. */
static void write_escaped(const char *string, const char *special, const char *format, FILE *stream)
{
    struct text text = {0};
    text_add_printable_string(&text, string ?: "");
    for (const char *rest = text_string(&text); *rest;) {
        size_t plain = strcspn(rest, special);
        fwrite(rest, 1, plain, stream);
        rest += plain;
        if (*rest)
            fprintf(stream, format, *rest++);
    }
    text_free(&text);
}

void markup_write_text(const char *string, FILE *stream)
{
    write_escaped(string, "<>&\"'", "&#%d;", stream);
}

void markup_write_json_string(const char *string, FILE *stream)
{
    fputc('"', stream);
    write_escaped(string, "<>&\"\\", "\\u%04x", stream);
    fputc('"', stream);
}

void markup_write_json_notes(const struct notes *notes, FILE *stream)
{
    fputc('[', stream);
    for (size_t i = 0; notes && i < notes->lines.count; i++) {
        fputs(i ? "," : "", stream);
        markup_write_json_string(notes->lines.items[i], stream);
    }
    fputc(']', stream);
}
