#include "annotate/callgrind/counts.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/idmap.h"
#include "base/io/file.h"

enum {
    COLUMNS_MAX = 32
};

struct reader {
    struct idmap objects; /* a name is spelt out once, and then goes by its number */
    const char *object;
    uint64_t address;
    bool after_call; /* the next line is the cost of all that was called */
    struct instruction_counts counts;
    double *columns[COLUMNS_MAX]; /* where in `counts` each goes, or NULL */
};

static double *column_for(struct instruction_counts *counts, const char *event)
{
    if (strcmp(event, "Ir") == 0)
        return &counts->executions;
    if (strcmp(event, "I1mr") == 0)
        return &counts->instruction_misses;
    if (has_prefix(event, "D1m"))
        return &counts->first_level_misses;
    if (has_prefix(event, "DLm"))
        return &counts->last_level_misses;
    if (strcmp(event, "Bcm") == 0 || strcmp(event, "Bim") == 0)
        return &counts->mispredictions;
    return NULL;
}

static void read_events(struct reader *reader, char *names)
{
    for (size_t i = 0; i < COLUMNS_MAX && names; i++)
        reader->columns[i] = column_for(&reader->counts, strsep(&names, " "));
}

/* "(3) /usr/lib/libc.so.6", or just "(3)". */
static const char *read_object(struct reader *reader, const char *text)
{
    char *end;
    uint64_t id = strtoull(text, &end, 10);
    if (has_prefix(end, ") ") && !idmap_get(&reader->objects, id))
        idmap_put(&reader->objects, id, xstrdup(end + 2));
    return idmap_get(&reader->objects, id);
}

/* An address, or "+N", "-N" or "*" from the last one; then counts, less the zeroes at the end. */
static void read_costs(struct reader *reader, char *line)
{
    char *next = line + 1;
    if (*line == '+' || *line == '-')
        reader->address += strtoull(line, &next, 0);
    else if (*line != '*')
        reader->address = strtoull(line, &next, 0);
    reader->counts = (struct instruction_counts){.cycles = NAN};
    for (size_t i = 0; i < COLUMNS_MAX && *next == ' '; i++) {
        double count = (double)strtoull(next, &next, 10);
        if (reader->columns[i])
            *reader->columns[i] += count;
    }
}

bool simulation_counts_read(FILE *stream, simulated_visitor *visit, void *context)
{
    struct reader reader = {0};
    bool whole = false;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stream)) > 0;) {
        if (line[length - 1] != '\n')
            break;
        line[length - 1] = '\0';
        if (isdigit((unsigned char)*line) || *line == '+' || *line == '-' || *line == '*') {
            read_costs(&reader, line);
            if (!reader.after_call && reader.object)
                visit(context, reader.object, reader.address, &reader.counts);
            reader.after_call = false;
        } else if (has_prefix(line, "calls=")) {
            reader.after_call = true;
        } else if (has_prefix(line, "ob=(")) {
            reader.object = read_object(&reader, line + strlen("ob=("));
        } else if (has_prefix(line, "cob=(")) {
            read_object(&reader, line + strlen("cob=("));
        } else if (has_prefix(line, "events: ")) {
            read_events(&reader, line + strlen("events: "));
        } else if (has_prefix(line, "totals:")) {
            whole = true;
        }
    }
    free(line);
    idmap_free(&reader.objects, free);
    return whole;
}
