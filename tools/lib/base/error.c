#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy, so that a caller may wrap the error's own earlier message. */
static void fill(struct error *error, enum error_kind kind, int code, const char *format,
                 va_list arguments)
{
    struct error filled = {.kind = kind, .code = code};
    vsnprintf(filled.message, sizeof filled.message, format, arguments);
    *error = filled;
}

int error_set(struct error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(error, ERROR_FAILED, code, format, arguments);
    va_end(arguments);
    return -1;
}

int error_usage(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(error, ERROR_USAGE, 0, format, arguments);
    va_end(arguments);
    return -1;
}

int error_errno(struct error *error, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    fill(error, ERROR_FAILED, code, format, arguments);
    va_end(arguments);
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %s", strerror(code));
    return -1;
}
