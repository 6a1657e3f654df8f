#include "cli/help.h"

#include <string.h>

enum {
    WIDTH = 80,
    HELP_COLUMN = 26
};

/* Prints `words` from `column` on, going back to `indent` on each new line. */
static void print_wrapped(const char *words, int column, int indent, FILE *stream)
{
    for (const char *gap = ""; *words;) {
        int length = (int)strcspn(words, " \n");
        if (*gap && column + 1 + length > WIDTH) {
            column = fprintf(stream, "\n%*s", indent, "") - 1;
            gap = "";
        }
        column += fprintf(stream, "%s%.*s", gap, length, words);
        words += length;
        gap = " ";
        if (*words == '\n') {
            column = fprintf(stream, "\n%*s", indent, "") - 1;
            gap = "";
        }
        words += *words != '\0';
    }
    fputc('\n', stream);
}

static void print_option(const struct option_spec *option, FILE *stream)
{
    int column =
        option->letter ? fprintf(stream, "  -%c, ", option->letter) : fprintf(stream, "%6s", "");
    const char *argument = option->argument ?: "";
    column +=
        fprintf(stream, "--%s%s%s", option->name, strncmp(argument, "[=", 2) ? " " : "", argument);
    if (column >= HELP_COLUMN)
        column = fprintf(stream, "\n") - 1;
    fprintf(stream, "%*s", HELP_COLUMN - column, "");
    print_wrapped(option->help, HELP_COLUMN, HELP_COLUMN, stream);
}

void help_print(const struct command *command, const struct option_spec *options, FILE *stream)
{
    fprintf(stream, "cst %s: %s\n\n", command->name, command->summary);
    if (command->takes_no_target) {
        fprintf(stream, "Usage: cst %s [OPTIONS]%s%s\n\n", command->name,
                command->operands ? " " : "", command->operands ?: "");
    } else {
        const char *space = command->operands ? " " : "", *operands = command->operands ?: "";
        fprintf(stream, "Usage: cst %s [OPTIONS]%s%s -- COMMAND [ARGUMENTS]\n", command->name,
                space, operands);
        fprintf(stream, "       cst %s [OPTIONS]%s%s -p PID | --cgroup PATH | -a\n", command->name,
                space, operands);
        if (command->files)
            fprintf(stream, "       cst %s [OPTIONS]%s%s FILE...\n", command->name, space,
                    operands);
        fputc('\n', stream);
    }
    print_wrapped(command->description, 0, 0, stream);
    fputs("\nOptions:\n", stream);
    for (const struct option_spec *option = options; option->name; option++)
        print_option(option, stream);
    if (command->overhead) {
        fputs("\nOverhead:\n  ", stream);
        print_wrapped(command->overhead, 2, 2, stream);
    }
    fputs("\nExamples:\n", stream);
    for (const struct example *example = command->examples; example && example->command;
         example++) {
        fprintf(stream, "  %s\n      ", example->command);
        print_wrapped(example->purpose, 6, 6, stream);
    }
}
