/* The one error convention of cst.
 *
 * A function that can fail takes a `struct error *` last. On failure it fills that in and returns
 * -1 (or NULL). Libraries never print: the tool's main shows the message and picks the exit status
 * from the kind.
 */
#pragma once

enum error_kind {
    ERROR_FAILED,            /* cst could not do its job */
    ERROR_USAGE,             /* the command line asks for something that makes no sense */
    ERROR_COMMAND_NOT_FOUND, /* the command to measure does not exist */
    ERROR_COMMAND_NOT_RUN,   /* it exists, and could not be executed */
};

struct error {
    enum error_kind kind;
    int code; /* the errno behind it, or 0 */
    char message[1024];
};

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* All three return -1, so that a caller can write `return error_set(...)`. */
PRINTF_LIKE(3) int error_set(struct error *error, int code, const char *format, ...);
PRINTF_LIKE(2) int error_usage(struct error *error, const char *format, ...);
/* Takes the code from errno, and appends ": " and its description. */
PRINTF_LIKE(2) int error_errno(struct error *error, const char *format, ...);
