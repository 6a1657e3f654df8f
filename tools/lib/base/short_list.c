#include "base/short_list.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

void short_list_add(struct short_list *list, const char *format, ...)
{
    if (++list->count > list->shown_max)
        return;
    char *item;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&item, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    text_printf(&list->text, "%s%s", list->count > 1 ? ", " : "", item);
    free(item);
}

char *short_list_end(struct short_list *list)
{
    if (list->count > list->shown_max)
        text_printf(&list->text, " and %s more", with_commas(list->count - list->shown_max).text);
    return list->text.bytes;
}
