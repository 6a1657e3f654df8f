#include "cli/manual.h"

#include <ctype.h>
#include <string.h>

#include "base/version.h"

/* Left alone, roff would turn some of these into typographic signs, which cannot be pasted into a
 * shell, and would take a line that starts with a full stop for a request. */
static void print_escaped(const char *text, FILE *stream)
{
    static const char *const escapes[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['"'] = "\\(dq", ['^'] = "\\(ha", ['~'] = "\\(ti",  ['\n'] = "\n.sp\n\\&",
    };
    fputs("\\&", stream);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == '\n' && at[1] == '\n')
            continue;
        if (*at < ARRAY_LENGTH(escapes) && escapes[*at])
            fputs(escapes[*at], stream);
        else
            fputc(*at, stream);
    }
}

static void print_between(const char *before, const char *text, const char *after, FILE *stream)
{
    fputs(before, stream);
    print_escaped(text, stream);
    fputs(after, stream);
}

static void print_synopsis(const struct command *command, FILE *stream)
{
    fprintf(stream, ".SH SYNOPSIS\n.B cst %s\n[\\fIOPTIONS\\fR]\n", command->name);
    if (command->operands)
        print_between("\\fI", command->operands, "\\fR\n", stream);
    if (command->takes_no_target)
        return;
    fprintf(stream,
            "\\-\\- \\fICOMMAND\\fR [\\fIARGUMENTS\\fR]\n.br\n.B cst %s\n[\\fIOPTIONS\\fR]\n"
            "\\-p \\fIPID\\fR | \\-\\-cgroup \\fIPATH\\fR | \\-a\n",
            command->name);
}

static void print_option(const struct option_spec *option, FILE *stream)
{
    fputs(".TP\n", stream);
    if (option->letter)
        fprintf(stream, "\\fB\\-%c\\fR, ", option->letter);
    print_between("\\fB\\-\\-", option->name, "\\fR", stream);
    if (option->argument)
        print_between(strncmp(option->argument, "[=", 2) ? " \\fI" : "\\fI", option->argument,
                      "\\fR", stream);
    print_between("\n", option->help, "\n", stream);
}

void manual_print(const struct command *command, const struct option_spec *options, FILE *stream)
{
    fputs(".TH CST\\-", stream);
    for (const char *letter = command->name; *letter; letter++)
        fputc(toupper(*letter), stream);
    fputs(" 1 \"\" \"cst " CST_VERSION "\" \"cst manual\"\n.nh\n.ad l\n", stream);
    fprintf(stream, ".SH NAME\ncst\\-%s", command->name);
    print_between(" \\- ", command->summary, "\n", stream);
    print_synopsis(command, stream);
    print_between(".SH DESCRIPTION\n", command->description, "\n.SH OPTIONS\n", stream);
    for (const struct option_spec *option = options; option->name; option++)
        print_option(option, stream);
    if (command->overhead)
        print_between(".SH OVERHEAD\n", command->overhead, "\n", stream);
    fputs(".SH EXAMPLES\n", stream);
    for (const struct example *example = command->examples; example && example->command;
         example++) {
        print_between(".TP\n\\fB", example->command, "\\fR\n", stream);
        print_between("", example->purpose, "\n", stream);
    }
    fputs(".SH SEE ALSO\n.BR cst (1)\n", stream);
}

void manual_print_words(const struct option_spec *options, FILE *stream)
{
    for (const struct option_spec *option = options; option->name; option++) {
        if (option->letter)
            fprintf(stream, "-%c %s\n", option->letter, option->argument ?: "");
        fprintf(stream, "--%s %s\n", option->name, option->argument ?: "");
    }
}
