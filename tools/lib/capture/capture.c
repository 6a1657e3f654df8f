/* Owns the writer, the streams and the collectors, and flushes on a timer. */
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"
#include "capture/capture.h"
#include "capture/target_clock.h"

/* What a recording says of its machine and command. */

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

/* All but the times. The result owns its strings. */
static struct stored_run capture_run_describe(const struct capture_about *about,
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

static void capture_run_free(struct stored_run *run)
{
    const char *owned[] = {run->tool,   run->title,        run->command,   run->host,
                           run->kernel, run->architecture, run->processor, run->shared_title};
    for (size_t i = 0; i < ARRAY_LENGTH(owned); i++)
        free((char *)owned[i]);
    *run = (struct stored_run){0};
}

/* The recording's streams and collectors. */

#define FLUSH_PERIOD_NS NS_PER_S
/* Frames are named a few at a time, so that the rings never wait for long. */
#define SYMBOLIZER_PERIOD_NS (50 * NS_PER_MS)
#define SYMBOLIZER_BUDGET_NS (3 * NS_PER_MS)

struct followed {
    const struct source *source;
    struct stream *stream;
};

struct capture {
    struct recorder *recorder;
    struct stacks *stacks;
    struct stack_table *empty_table; /* without `stacks` */
    struct recording_writer *writer;
    struct stored_run run;
    struct target_clock target_clock;
    char *path;
    bool sole_output, flushed;
    VECTOR(struct collector) collectors;
    VECTOR(struct stream *) streams;
    VECTOR(struct followed) followed;
};

static void store_state(struct capture *capture, uint64_t end_ns)
{
    const struct run *run = recorder_result(capture->recorder);
    capture->run.start_ns = run->start_ns;
    capture->run.start_wall_ns = run->start_wall_ns;
    capture->run.end_ns = end_ns;
    capture->run.clock_lead_ns = capture->target_clock.lead_ns;
    recording_set_run(capture->writer, &capture->run);
    vector_each (collector, &capture->collectors)
        if (collector->update)
            collector->update(collector->context);
    vector_each (stream, &capture->streams)
        recording_set_stream(capture->writer, *stream);
    recording_add_notes(capture->writer, recorder_notes(capture->recorder));
}

static void flush(uint64_t now_ns, void *context)
{
    struct capture *capture = context;
    struct error reported_at_commit;
    store_state(capture, now_ns);
    bool failed = recording_flush(capture->writer, &reported_at_commit) < 0;
    capture->flushed |= !failed;
    /* Stopping would end a command too, and that is more harm than a full disk should do. */
    if (failed && capture->sole_output && !recorder_target(capture->recorder)->spec->argv)
        recorder_stop(capture->recorder);
}

static void name_some(UNUSED uint64_t now_ns, void *stacks)
{
    stacks_name_some(stacks, SYMBOLIZER_BUDGET_NS);
}

static void store_losses(const struct record *record, void *context)
{
    struct capture *capture = context;
    if (record->kind != RECORD_GAP && record->kind != RECORD_LOST)
        return;
    vector_each (followed, &capture->followed) {
        if (followed->source != record->source)
            continue;
        if (record->kind == RECORD_LOST) {
            followed->stream->lost += record->lost.count;
            continue;
        }
        uint32_t thread = record->tid > 0 ? capture_thread(capture, record->pid, record->tid) : 0;
        recording_add_gap(capture->writer,
                          &(struct stored_gap){followed->stream->id, thread, record->time_ns,
                                               record->gap.until_ns});
    }
}

struct capture *capture_open(const char *path, struct recorder *recorder, struct stacks *stacks,
                             const struct capture_about *about, struct error *error)
{
    struct capture *capture = xmalloc(sizeof *capture);
    *capture = (struct capture){.recorder = recorder,
                                .stacks = stacks,
                                .empty_table = stacks ? NULL : stack_table_new(),
                                .path = xstrdup(path),
                                .sole_output = about->sole_output};
    capture->writer = recording_create(path, capture->empty_table ?: stacks_table(stacks), error);
    if (!capture->writer) {
        capture_free(capture);
        return NULL;
    }
    capture->run = capture_run_describe(about, recorder_target(recorder)->spec);
    recorder_follow_tasks(recorder, false);
    recorder_add_sink(recorder, store_losses, capture);
    if (!recorder_target(recorder)->spec->all_cpus)
        target_clock_attach(&capture->target_clock, recorder);
    if (stacks) {
        stacks_name_kernel_on_demand(stacks, false); /* a report may show any of them */
        recorder_add_timer(recorder, SYMBOLIZER_PERIOD_NS, name_some, stacks);
    }
    recorder_add_timer(recorder, FLUSH_PERIOD_NS, flush, capture);
    return capture;
}

int capture_finish(struct capture *capture, struct error *error)
{
    for (size_t i = capture->collectors.count; i > 0; i--) {
        const struct collector *collector = &capture->collectors.items[i - 1];
        if (collector->finish)
            collector->finish(collector->context);
    }
    if (capture->stacks)
        stacks_name_all(capture->stacks);
    capture->run.complete = true;
    store_state(capture, recorder_result(capture->recorder)->end_ns);
    struct error cause;
    if (recording_commit(capture->writer, &cause) == 0)
        return 0;
    if (!capture->flushed)
        return error_set(error, cause.code, "%s", cause.message);
    return error_set(error, cause.code,
                     "%s. What came before is in %s.partial, which `cst report` reads",
                     cause.message, capture->path);
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    if (capture->writer)
        recording_writer_free(capture->writer);
    vector_each (collector, &capture->collectors)
        if (collector->free)
            collector->free(collector->context);
    vector_each (stream, &capture->streams)
        free(*stream);
    vector_free(&capture->collectors);
    vector_free(&capture->streams);
    vector_free(&capture->followed);
    target_clock_free(&capture->target_clock);
    capture_run_free(&capture->run);
    if (capture->empty_table)
        stack_table_free(capture->empty_table);
    free(capture->path);
    free(capture);
}

void capture_add_collector(struct capture *capture, struct collector collector)
{
    vector_push(&capture->collectors, collector);
}

struct stream *capture_add_stream(struct capture *capture, struct stream stream)
{
    struct stream *kept = xmalloc(sizeof *kept);
    *kept = stream;
    recording_set_stream(capture->writer, kept);
    vector_push(&capture->streams, kept);
    return kept;
}

void capture_follow_source(struct capture *capture, struct stream *stream,
                           const struct source *source)
{
    vector_push(&capture->followed, (struct followed){source, stream});
}

uint32_t capture_thread(struct capture *capture, int32_t pid, int32_t tid)
{
    const char *name = recorder_thread_name(capture->recorder, tid);
    return recording_add_thread(capture->writer, (struct stored_thread){pid, tid, name});
}

void capture_add_sample(struct capture *capture, const struct stream *stream,
                        const struct sample *sample)
{
    struct stored_sample row = {.stream = stream->id,
                                .thread = capture_thread(capture, sample->pid, sample->tid),
                                .time_ns = sample->time_ns,
                                .count = 1,
                                .weight = sample->weight,
                                .stack = sample->stack};
    recording_add_sample(capture->writer, &row);
}

struct recording_writer *capture_writer(const struct capture *capture)
{
    return capture->writer;
}

struct recorder *capture_recorder(const struct capture *capture)
{
    return capture->recorder;
}

struct stacks *capture_stacks(const struct capture *capture)
{
    return capture->stacks;
}
