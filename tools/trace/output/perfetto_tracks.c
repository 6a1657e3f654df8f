#include "trace/output/perfetto_tracks.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "models/trace/json_line.h"

enum {
    TRACK_ID_STEP = 10000000 /* the kernel's ids stay below 2^22 */
};

static const char *const track_names[TRACK_COUNT] = {"states", "stalls", "requests", "spans",
                                                     "calls"};

/* The format counts in microseconds. Printing a double would round the nanoseconds. */
static void add_time(struct text *text, const char *before, uint64_t time_ns)
{
    char decimals[] = {'.', (char)('0' + time_ns / 100 % 10), (char)('0' + time_ns / 10 % 10),
                       (char)('0' + time_ns % 10)};
    json_line_number(text, before, time_ns / 1000, true);
    text_add_bytes(text, decimals, sizeof decimals);
}

/* Importers read a time as a double, which cannot hold the nanoseconds of many days of uptime. They
 * also drop a negative one. */
static uint64_t since_start(const struct perfetto *perfetto, uint64_t time_ns)
{
    return time_ns - MIN(time_ns, perfetto->run->start_ns);
}

static void add_head(struct text *text, const char *phase, const struct perfetto_thread *thread,
                     enum track track, const char *name)
{
    json_line_string(text, ",\n{\"ph\":", phase);
    json_line_string(text, ",\"name\":", name);
    if (!thread)
        return;
    json_line_number(text, ",\"pid\":", (uint64_t)thread->pid, true);
    json_line_number(text, ",\"tid\":", (uint64_t)thread->tid + (uint64_t)track * TRACK_ID_STEP,
                     true);
}

static void write_chunk(struct perfetto *perfetto)
{
    perfetto->write(&perfetto->chunk, perfetto->context);
    text_truncate(&perfetto->chunk.text, 0);
    perfetto->chunk.timeless = false;
}

static void name_track(struct perfetto *perfetto, struct perfetto_thread *thread, enum track track)
{
    struct text *text = &perfetto->chunk.text;
    char name[64];
    const char *comm = thread->comm[0] ? thread->comm : "?";
    snprintf(name, sizeof name, "%s %d %s", comm, thread->tid, track_names[track]);
    add_head(text, "M", thread, track, "thread_name");
    json_line_string(text, ",\"args\":{\"name\":", track == TRACK_STATES ? comm : name);
    text_add(text, "}}");
    add_head(text, "M", thread, track, "thread_sort_index");
    json_line_number(
        text, ",\"args\":{\"sort_index\":", (uint64_t)thread->tid * TRACK_COUNT + track, true);
    text_add(text, "}}");

    const char *process =
        thread->tid == thread->pid ? comm : perfetto->thread_name(thread->pid, perfetto->context);
    add_head(text, "M", thread, track, "process_name");
    json_line_string(text, ",\"args\":{\"name\":", process);
    text_add(text, "}}");
    thread->named_tracks |= 1U << track;
    perfetto->chunk.timeless = true;
    write_chunk(perfetto);
}

void perfetto_rename(struct perfetto *perfetto, struct perfetto_thread *thread, const char *comm)
{
    if (!comm || strcmp(comm, thread->comm) == 0)
        return;
    snprintf(thread->comm, sizeof thread->comm, "%s", comm);
    for (enum track track = 0; track < TRACK_COUNT; track++)
        if (thread->named_tracks & 1U << track)
            name_track(perfetto, thread, track);
}

struct perfetto_thread *perfetto_thread(struct perfetto *perfetto, int32_t pid, int32_t tid)
{
    struct perfetto_thread *thread = idmap_ensure(&perfetto->threads, tid, sizeof *thread);
    thread->pid = pid > 0 ? pid : thread->pid ?: tid;
    thread->tid = tid;
    if (!thread->comm[0])
        perfetto_rename(perfetto, thread, perfetto->thread_name(tid, perfetto->context));
    return thread;
}

static struct text *begin(struct perfetto *perfetto, const char *phase,
                          struct perfetto_thread *thread, enum track track, const char *name,
                          uint64_t time_ns)
{
    struct text *text = &perfetto->chunk.text;
    if (thread && !(thread->named_tracks & 1U << track))
        name_track(perfetto, thread, track);
    add_head(text, phase, thread, track, name);
    add_time(text, ",\"ts\":", since_start(perfetto, time_ns));
    perfetto->chunk.start_ns = perfetto->chunk.end_ns = time_ns;
    return text;
}

struct text *perfetto_slice(struct perfetto *perfetto, struct perfetto_thread *thread,
                            enum track track, const char *name, uint64_t start_ns, uint64_t end_ns)
{
    struct text *text = begin(perfetto, "X", thread, track, name, start_ns);
    perfetto->chunk.end_ns = end_ns > start_ns ? end_ns : start_ns;
    add_time(text, ",\"dur\":",
             since_start(perfetto, perfetto->chunk.end_ns) - since_start(perfetto, start_ns));
    json_line_string(text, ",\"cat\":", track_names[track]);
    text_add(text, ",\"args\":");
    return text;
}

struct text *perfetto_instant(struct perfetto *perfetto, struct perfetto_thread *thread,
                              enum track track, const char *name, uint64_t time_ns)
{
    struct text *text = begin(perfetto, "i", thread, track, name, time_ns);
    text_add(text, thread ? ",\"s\":\"t\"" : ",\"pid\":0,\"tid\":0,\"s\":\"g\"");
    text_add(text, ",\"cat\":\"events\",\"args\":");
    return text;
}

void perfetto_close(struct perfetto *perfetto)
{
    text_add_char(&perfetto->chunk.text, '}');
    write_chunk(perfetto);
}

/* Both ends bind to the slice that encloses them; "bp" asks that for the second. */
void perfetto_close_with_arrow(struct perfetto *perfetto, const struct perfetto_thread *from,
                               const struct perfetto_thread *to, uint64_t time_ns)
{
    struct text *text = &perfetto->chunk.text;
    uint64_t id = ++perfetto->arrows;
    text_add_char(text, '}');
    add_head(text, "s", from, TRACK_STATES, "wake-up");
    add_time(text, ",\"ts\":", since_start(perfetto, perfetto->chunk.start_ns) + 1);
    json_line_number(text, ",\"cat\":\"wake-up\",\"id\":", id, true);
    text_add_char(text, '}');
    add_head(text, "f", to, TRACK_STATES, "wake-up");
    add_time(text, ",\"ts\":", since_start(perfetto, time_ns));
    json_line_number(text, ",\"cat\":\"wake-up\",\"bp\":\"e\",\"id\":", id, true);
    perfetto->chunk.end_ns = time_ns;
    perfetto_close(perfetto);
}
