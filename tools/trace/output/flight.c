/* The entries that are held form a list, oldest first. Writing one takes it off the list. */
#include "trace/output/flight.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

struct flight_entry {
    struct flight_entry *older, *newer;
    uint64_t number, time_ns;
    size_t length;
    char bytes[];
};

static size_t cost_bytes(const struct flight_entry *entry)
{
    return sizeof *entry + entry->length + 2 * sizeof(void *); /* the last is malloc's own */
}

static void write_entry(struct flight *flight, uint64_t number, const char *bytes, size_t length)
{
    struct flight_run *run =
        flight->runs.count ? &flight->runs.items[flight->runs.count - 1] : NULL;
    if (run && run->first + run->count == number) {
        run->count++;
        run->length += length;
    } else {
        vector_push(&flight->runs, (struct flight_run){number, 1, flight->written_bytes, length});
    }
    flight->written++;
    flight->written_bytes += length;
    flight->write(bytes, length, flight->context);
}

static void release(struct flight *flight, struct flight_entry *entry)
{
    if (entry == flight->oldest)
        flight->oldest = entry->newer;
    else
        entry->older->newer = entry->newer;
    if (entry == flight->newest)
        flight->newest = entry->older;
    else
        entry->newer->older = entry->older;
    flight->held_bytes -= cost_bytes(entry);
    free(entry);
}

void flight_add(struct flight *flight, uint64_t since_ns, uint64_t time_ns, const char *bytes,
                size_t length)
{
    uint64_t number = flight->entries++;
    if (flight->stalls && since_ns <= flight->open_until_ns) {
        write_entry(flight, number, bytes, length);
        return;
    }
    struct flight_entry *entry = xmalloc(sizeof *entry + length), *last = flight->newest;
    *entry =
        (struct flight_entry){last, NULL, number, MAX(time_ns, last ? last->time_ns : 0), length};
    memcpy(entry->bytes, bytes, length);
    *(last ? &last->newer : &flight->oldest) = entry;
    flight->newest = entry;
    flight->held_bytes += cost_bytes(entry);
    while (flight->oldest && flight->held_bytes > flight->max_bytes) {
        flight->retired_until_ns = flight->oldest->time_ns;
        release(flight, flight->oldest);
    }
}

void flight_trigger(struct flight *flight, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t from_ns = start_ns - MIN(start_ns, flight->window_ns);
    struct flight_entry *next = NULL;
    for (struct flight_entry *entry = flight->newest; entry && entry->time_ns >= from_ns;
         entry = entry->older)
        next = entry;
    while (next) {
        struct flight_entry *entry = next;
        next = entry->newer;
        write_entry(flight, entry->number, entry->bytes, entry->length);
        release(flight, entry);
    }
    flight->stalls++;
    flight->cut_short += flight->retired_until_ns && flight->retired_until_ns >= from_ns;
    flight->open_until_ns = MAX(flight->open_until_ns, end_ns + flight->window_ns / 10);
}

static int compare_runs(const void *a, const void *b)
{
    return COMPARE(((const struct flight_run *)a)->first, ((const struct flight_run *)b)->first);
}

static bool copy_run(const struct flight_run *run, FILE *from, FILE *to)
{
    char block[BUFSIZ];
    if (fseeko(from, (off_t)run->offset, SEEK_SET) < 0)
        return false;
    for (uint64_t left = run->length; left;) {
        size_t length = MIN(left, sizeof block);
        if (fread(block, 1, length, from) != length)
            return false;
        fwrite(block, 1, length, to);
        left -= length;
    }
    return true;
}

static bool is_in_order(const struct flight *flight)
{
    for (size_t i = 1; i < flight->runs.count; i++)
        if (flight->runs.items[i - 1].first > flight->runs.items[i].first)
            return false;
    return true;
}

int flight_commit(struct flight *flight, struct outfile *file, struct error *error)
{
    if (!file->temporary || is_in_order(flight) || outfile_flush(file, error) < 0)
        return outfile_commit(file, error);

    vector_sort(&flight->runs, compare_runs);
    FILE *unsorted = fopen(file->temporary, "re");
    if (!unsorted)
        return error_set(error, errno, "cannot put %s in time order", file->name);
    struct outfile sorted = {0};
    int result = outfile_open(&sorted, file->name, OUTFILE_WHOLE, error);
    vector_each (run, &flight->runs)
        if (result == 0 && !copy_run(run, unsorted, sorted.stream))
            result = error_set(error, EIO, "cannot put %s in time order", file->name);
    if (result == 0)
        result = outfile_commit(&sorted, error);
    outfile_discard(&sorted);
    fclose(unsorted);
    if (result == 0)
        outfile_delete(file);
    return result;
}

void flight_free(struct flight *flight)
{
    while (flight->oldest)
        release(flight, flight->oldest);
    vector_free(&flight->runs);
}
