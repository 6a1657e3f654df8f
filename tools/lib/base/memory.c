#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void out_of_memory(void)
{
    fputs("cst: out of memory\n", stderr);
    _exit(125);
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *string)
{
    return checked(strdup(string));
}

char *xstrndup(const char *string, size_t length)
{
    return checked(strndup(string, length));
}

char *xasprintf(const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : string);
}

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    size_t grown = *capacity ? *capacity * 2 : 4;
    if (grown < wanted)
        grown = wanted;
    /* Unlike realloc and memset, calloc leaves the spare room of a large vector untouched, and
     * memory that is never touched costs nothing. */
    char *moved = xcalloc(grown, item_size);
    if (items)
        memcpy(moved, items, *capacity * item_size);
    free(items);
    *capacity = grown;
    return moved;
}
