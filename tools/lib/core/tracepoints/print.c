/* Hands payloads to libtraceevent, after loading the kernel names that it looks up. */
#include "core/tracepoints/print.h"

#ifdef HAVE_LIBTRACEFS
#include <event-parse.h>
#include <stdlib.h>
#include <string.h>

#include "base/io/file.h"
#include "core/tracepoints/tracefs_root.h"

/* For %ps and %pS. Where addresses are hidden, the file gives all of them as 0. */
static void load_function_names(struct tep_handle *tep)
{
    static const struct tep_handle *loaded;
    if (loaded == tep)
        return;
    loaded = tep;
    char *symbols = file_read("/proc/kallsyms");
    const char *last_line = symbols ? strrchr(symbols, '\n') : NULL;
    if (last_line && strtoull(last_line, NULL, 16) != 0)
        tep_parse_kallsyms(tep, symbols);
    free(symbols);
}

/* For %s of a pointer to one of the kernel's constant strings. */
static void load_constant_strings(struct tep_handle *tep)
{
    static const struct tep_handle *loaded;
    if (loaded == tep)
        return;
    loaded = tep;
    struct error unreadable; /* then such strings are shown by their address */
    const char *root = tracefs_root(&unreadable);
    char *strings = root ? file_read("%s/printk_formats", root) : NULL;
    if (strings)
        tep_parse_printk_formats(tep, strings);
    free(strings);
}

bool trace_print_prepare(struct tep_event *format)
{
    const char *pattern = format->print_fmt.format;
    if (!pattern || (format->flags & TEP_EVENT_FL_FAILED))
        return false;
    if (strstr(pattern, "%ps") || strstr(pattern, "%pS"))
        load_function_names(format->tep);
    for (const struct tep_format_field *field = format->format.fields; field; field = field->next)
        if ((field->flags & TEP_FIELD_IS_POINTER) && strstr(field->type, "char"))
            load_constant_strings(format->tep);
    return true;
}

void trace_print(struct tep_event *format, const void *payload, size_t size, struct text *out)
{
    static struct trace_seq printed;
    if (!printed.buffer)
        trace_seq_init(&printed);
    trace_seq_reset(&printed);
    struct tep_record record = {.data = (void *)payload, .size = (int)size};
    tep_print_event(format->tep, &printed, &record, "%s", TEP_PRINT_INFO);
    text_add_printable(out, printed.buffer, printed.len);
}

#endif
