/* Command-line options. Each subcommand lists its own in one table, from which both the parser and
 * the help come. cyclelab has to build anywhere with a C compiler, so it uses none of tools/. */
#pragma once

#include <stdint.h>

enum option_kind {
    OPTION_FLAG,     /* bool */
    OPTION_NUMBER,   /* uint64_t, from `least` to `most` */
    OPTION_DURATION, /* uint64_t nanoseconds, written 200ms, 1.5s, 5m or as bare seconds */
    OPTION_CHOICE,   /* int: the position of the word in `value_name`, which reads "a|b|c" */
    OPTION_TEXT,     /* const char * */
};

struct option_spec {
    const char *name; /* NULL ends the table */
    const char *value_name;
    enum option_kind kind;
    void *value;
    const char *help;
    uint64_t least, most;
};

struct usage {
    const char *command, *about, *examples;
};

/* `argv[0]` is the subcommand. Exits with 0 after --help, and with 2 on bad usage. */
void options_parse(const struct usage *usage, const struct option_spec *table, char **argv);
