/* Parses --name=value and --name value against a table, and prints the table as help. */
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 3), noreturn)) static void refuse(const struct usage *usage,
                                                                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "cyclelab %s: ", usage->command);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, ". See `cyclelab %s --help`.\n", usage->command);
    va_end(arguments);
    exit(2);
}

static void print_help(const struct usage *usage, const struct option_spec *table)
{
    printf("Usage: cyclelab %s [OPTION]...\n\n%s\n\nOptions:\n", usage->command, usage->about);
    for (const struct option_spec *option = table; option->name; option++) {
        char form[64];
        snprintf(form, sizeof form, "--%s%s%s", option->name, option->value_name ? "=" : "",
                 option->value_name ? option->value_name : "");
        printf("  %-29s %s\n", form, option->help);
    }
    printf("\nTIME reads 200ms, 1.5s or 5m; a bare number is seconds.\n\nExamples:\n%s",
           usage->examples);
}

static bool read_number(const char *text, const struct option_spec *option)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    *(uint64_t *)option->value = number;
    return isdigit((unsigned char)text[0]) && !*end && !errno && number >= option->least &&
           number <= option->most;
}

static bool read_duration(const char *text, uint64_t *duration_ns)
{
    static const struct {
        const char *suffix;
        double ns;
    } units[] = {{"", 1e9}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
    char *suffix;
    double number = strtod(text, &suffix);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        double ns = number * units[i].ns;
        if (strcmp(suffix, units[i].suffix) == 0 && ns >= 1 && ns < 1e18) {
            *duration_ns = (uint64_t)(ns + 0.5);
            return true;
        }
    }
    return false;
}

static bool read_choice(const char *text, const char *choices, int *position)
{
    for (*position = 0; *choices; ++*position) {
        size_t length = strcspn(choices, "|");
        if (strlen(text) == length && strncmp(text, choices, length) == 0)
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

static void set_value(const struct usage *usage, const struct option_spec *option, const char *text)
{
    if (option->kind == OPTION_NUMBER && !read_number(text, option))
        refuse(usage, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
               option->name, option->least, option->most, text);
    if (option->kind == OPTION_DURATION && !read_duration(text, option->value))
        refuse(usage, "--%s takes a time above zero, such as 200ms or 1.5s, not '%s'", option->name,
               text);
    if (option->kind == OPTION_CHOICE && !read_choice(text, option->value_name, option->value))
        refuse(usage, "--%s takes one of %s, not '%s'", option->name, option->value_name, text);
    if (option->kind == OPTION_TEXT)
        *(const char **)option->value = text;
}

static const struct option_spec *find_option(const struct option_spec *table, const char *word)
{
    if (strncmp(word, "--", 2) != 0)
        return NULL;
    size_t length = strcspn(word + 2, "=");
    for (const struct option_spec *option = table; option->name; option++)
        if (strlen(option->name) == length && strncmp(option->name, word + 2, length) == 0)
            return option;
    return NULL;
}

void options_parse(const struct usage *usage, const struct option_spec *table, char **argv)
{
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
            print_help(usage, table);
            exit(0);
        }
        const struct option_spec *option = find_option(table, *word);
        if (!option)
            refuse(usage, "no option '%s'", *word);
        const char *equals = strchr(*word, '=');
        if (option->kind == OPTION_FLAG) {
            if (equals)
                refuse(usage, "--%s takes no value", option->name);
            *(bool *)option->value = true;
            continue;
        }
        const char *text = equals ? equals + 1 : *++word;
        if (!text || !*text)
            refuse(usage, "--%s needs a value (%s)", option->name, option->value_name);
        set_value(usage, option, text);
    }
}
