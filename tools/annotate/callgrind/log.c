#include "annotate/callgrind/log.h"

#include <string.h>

#include "base/io/file.h"

static void add_unreadable(struct simulation_log *log, const char *path)
{
    vector_each (known, &log->unreadable.paths) {
        if (strcmp(*known, path) == 0)
            return;
    }
    vector_push(&log->unreadable.paths, xstrdup(path));
}

static void name_failure(struct simulation_log *log, const char *line, const char *object,
                         bool object_is_odd)
{
    bool crashed = strstr(line, "the 'impossible' happened") || has_prefix(line, "valgrind: ");
    if (strstr(line, "Valgrind: debuginfo reader") || (crashed && object_is_odd)) {
        log->debug_failure = true;
        add_unreadable(log, object);
        text_add(&log->failure, "it cannot read the debug information of ");
        text_add_printable_string(&log->failure, object);
        text_add(&log->failure, ". Compile that with -gdwarf-4, or use Valgrind 3.20 or later");
    } else if (strstr(line, "valgrind: Unrecognised instruction")) {
        text_add(&log->failure, "the program has an instruction that Valgrind does not know, as "
                                "it knows none of AVX-512 or SVE. Compile without -march=native");
    } else if (crashed || strstr(line, "Valgrind's memory management: out of memory")) {
        text_add_printable_string(&log->failure, line);
    }
}

void simulation_log_read(struct simulation_log *log, FILE *stream)
{
    static const char reading[] = "-- Reading syms from ";
    char *line = NULL, *object = xstrdup("a file");
    bool object_is_odd = false;
    size_t capacity = 0;
    while (getline(&line, &capacity, stream) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *found = strstr(line, reading);
        if (found) {
            free(object);
            object = xstrdup(found + strlen(reading));
            object_is_odd = false;
        } else if (strstr(line, "unhandled dwarf2")) {
            object_is_odd = true;
            add_unreadable(log, object);
        } else if (!log->failure.length) {
            name_failure(log, line, object, object_is_odd);
        }
    }
    free(line);
    free(object);
}

void simulation_log_free(struct simulation_log *log)
{
    vector_each (path, &log->unreadable.paths)
        free(*path);
    vector_free(&log->unreadable.paths);
    text_free(&log->failure);
}
