#include "base/process/own_command.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/memory.h"
#include "base/text.h"

/* `cst trace` runs cst-trace, which is shown as it was typed if cst is beside it. */
static void add_program(struct text *line)
{
    char *path = realpath("/proc/self/exe", NULL) ?: xstrdup("cst");
    const char *name = path_basename(path);
    char *beside = xasprintf("%.*scst", (int)(name - path), path);
    char *launcher = realpath(beside, NULL); /* in an installation, that is a link to bin/cst */
    bool launched = has_prefix(name, "cst-") && launcher && access(launcher, X_OK) == 0;
    text_add_shell_word(line, launched ? launcher : path);
    if (launched)
        text_printf(line, " %s", name + strlen("cst-"));
    free(launcher);
    free(beside);
    free(path);
}

char *own_command_line(void)
{
    struct text line = {0};
    add_program(&line);
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    for (size_t room = 0, count = 0; file && getdelim(&word, &room, '\0', file) > 0; count++) {
        if (!count)
            continue;
        text_add_char(&line, ' ');
        text_add_shell_word(&line, word);
    }
    free(word);
    if (file)
        fclose(file);
    return line.bytes;
}
