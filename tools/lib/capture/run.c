#include "capture/run.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/text.h"

static void add_word(struct text *array, const char *word)
{
    text_add_char(array, array->length ? ',' : '[');
    text_add_json(array, word, strlen(word));
}

static void add_words_of_process(struct text *array, pid_t pid)
{
    char path[32], *word = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    while (getdelim(&word, &capacity, '\0', file) > 0)
        if (*word) /* a program that sets its title pads it with zeroes */
            add_word(array, word);
    free(word);
    fclose(file);
}

/* The command that was started, or that of the one process of -p. */
static char *command_of(const struct target_spec *target)
{
    struct text array = {0};
    for (char **word = target->argv; word && *word; word++)
        add_word(&array, *word);
    if (target->pids.ids.count == 1 && !target->argv)
        add_words_of_process(&array, target->pids.ids.items[0]);
    if (array.length)
        text_add_char(&array, ']');
    return array.bytes;
}

static char *field_of(const char *cpuinfo, const char *label)
{
    const char *line = cpuinfo ? strstr(cpuinfo, label) : NULL;
    const char *value = line ? strstr(line, ": ") : NULL;
    return value ? xstrndup(value + 2, strcspn(value + 2, "\n")) : NULL;
}

/* arm64 gives no name, only the numbers of the maker and the design. */
static char *processor_name(void)
{
    char *cpuinfo = file_read("/proc/cpuinfo"), *name = field_of(cpuinfo, "\nmodel name");
    char *maker = field_of(cpuinfo, "\nCPU implementer"), *part = field_of(cpuinfo, "\nCPU part");
    if (!name && maker && part)
        name = xasprintf("implementer %s, part %s", maker, part);
    free(part);
    free(maker);
    free(cpuinfo);
    return name;
}

struct stored_run capture_run_describe(const struct capture_about *about,
                                       const struct target_spec *target)
{
    struct utsname system;
    uname(&system);
    return (struct stored_run){.tool = about->tool ? xstrdup(about->tool) : NULL,
                               .title = about->title ? xstrdup(about->title) : NULL,
                               .shared_title =
                                   about->shared_title ? xstrdup(about->shared_title) : NULL,
                               .command = command_of(target),
                               .host = xstrdup(system.nodename),
                               .kernel = xstrdup(system.release),
                               .architecture = xstrdup(system.machine),
                               .processor = processor_name(),
                               .windowed = target->duration_ns || !target_is_launched(target),
                               .cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN)};
}

void capture_run_free(struct stored_run *run)
{
    const char *owned[] = {run->tool,   run->title,        run->command,   run->host,
                           run->kernel, run->architecture, run->processor, run->shared_title};
    for (size_t i = 0; i < ARRAY_LENGTH(owned); i++)
        free((char *)owned[i]);
    *run = (struct stored_run){0};
}
