/* Tallies the entries as they pass, in constant memory, and reports on them at the end. */
#include "trace/summary.h"

#include <string.h>

#include "analysis/stall_format.h"
#include "base/clock.h"
#include "base/json.h"
#include "cli/report.h"
#include "core/perf.h"

enum {
    COMMONEST_EVENTS = 8
};

struct tally_list {
    VECTOR(struct event_tally) tallies;
};

static void keep_if_long(struct summary *summary, const struct timeline_entry *entry)
{
    struct long_stall *longest = summary->longest, stall = longest[LONGEST_STALLS - 1];
    if (entry->stall.duration_ns <= stall.duration_ns)
        return;
    uint64_t start_ns = recorder_result(summary->recorder)->start_ns;
    const char *comm = entry->comm ? entry->comm : "?";
    stall.duration_ns = entry->stall.duration_ns;
    text_truncate(&stall.line, 0);
    text_printf(&stall.line, "at %.3f s  thread %d (",
                (double)(entry->time_ns - start_ns) / NS_PER_S, entry->tid);
    text_add_printable(&stall.line, comm, strlen(comm));
    text_add(&stall.line, ")  ");
    stall_format_line(&stall.line, entry);
    stall_format_chain(&stall.line, entry, 6);

    size_t place = LONGEST_STALLS - 1;
    for (; place > 0 && longest[place - 1].duration_ns < stall.duration_ns; place--)
        longest[place] = longest[place - 1];
    longest[place] = stall;
}

static void add_entry(const struct timeline_entry *entry, void *context)
{
    struct summary *summary = context;
    if (entry->kind == ENTRY_STALL) {
        summary->stalled_ns += entry->stall.duration_ns - entry->stall.reported_ns;
        keep_if_long(summary, entry);
    } else if (entry->kind != ENTRY_LOST) {
        struct event_tally *tally =
            idmap_ensure(&summary->tallies, (uintptr_t)entry->event, sizeof *tally);
        tally->name = entry->event;
        tally->count++;
    }
}

void summary_attach(struct summary *summary, struct recorder *recorder, struct timeline *timeline,
                    const struct timeline_options *options)
{
    *summary = (struct summary){.recorder = recorder, .timeline = timeline, .options = options};
    timeline_add_listener(timeline, add_entry, summary);
}

static bool shows_marks(const struct timeline_options *options)
{
    return options->marks || options->spans || options->requests;
}

void summary_finish(struct summary *summary)
{
    const struct timeline_options *options = summary->options;
    const struct timeline_totals *totals = timeline_totals(summary->timeline);
    struct notes *notes = recorder_notes(summary->recorder);
    if (options->stall_threshold_ns && !totals->marks_read)
        notes_add(notes, "Not seen: stalls that spin. They show only inside the spans and requests "
                         "of cst.h, and the program marked none.");
    else if (shows_marks(options) && !totals->marks_read)
        notes_add(notes, "The program made no marks. It needs the calls of cst.h for that.");
    for (size_t i = 0; i < options->event_count; i++)
        if (!options->events[i].scope_given && !perf_kernel_allowed())
            notes_add(notes, "Not seen: events in kernel mode (%s).", perf_restriction());
}

static int compare_tallies(const void *a, const void *b)
{
    const struct event_tally *first = a, *second = b;
    return COMPARE(second->count, first->count) ?: strcmp(first->name, second->name);
}

/* The commonest first. Returns their sum. */
static uint64_t sort_tallies(const struct summary *summary, struct tally_list *list)
{
    uint64_t sum = 0;
    idmap_each (slot, &summary->tallies) {
        const struct event_tally *tally = slot->value;
        vector_push(&list->tallies, *tally);
        sum += tally->count;
    }
    vector_sort(&list->tallies, compare_tallies);
    return sum;
}

static void print_events(const struct summary *summary, FILE *stream)
{
    struct tally_list list = {0};
    uint64_t events = sort_tallies(summary, &list), lost = timeline_totals(summary->timeline)->lost;
    fprintf(stream, "%s event%s, %s lost\n", with_commas(events).text, plural(events),
            lost ? with_commas(lost).text : "none");
    size_t kinds = list.tallies.count;
    for (size_t i = 0; i < kinds && i < COMMONEST_EVENTS; i++)
        fprintf(stream, "  %11s  %s\n", with_commas(list.tallies.items[i].count).text,
                list.tallies.items[i].name);
    if (kinds > COMMONEST_EVENTS)
        fprintf(stream, "  %11s  and %zu more kind%s\n", "", kinds - COMMONEST_EVENTS,
                plural(kinds - COMMONEST_EVENTS));
    vector_free(&list.tallies);
}

static void print_stalls(const struct summary *summary, FILE *stream)
{
    uint64_t count = timeline_totals(summary->timeline)->entries[ENTRY_STALL];
    struct short_text threshold = duration_text(summary->options->stall_threshold_ns);
    if (count == 0) {
        fprintf(stream, "No stall over %s\n", threshold.text);
        return;
    }
    fprintf(stream, "%s stall%s over %s, %s in all%s\n", with_commas(count).text, plural(count),
            threshold.text, duration_text(summary->stalled_ns).text,
            count > LONGEST_STALLS ? ". The longest:" : "");
    for (size_t i = 0; i < count && i < LONGEST_STALLS; i++)
        fprintf(stream, "  %s\n", text_string(&summary->longest[i].line));
}

static const char *source_name(const struct timeline_options *options)
{
    return options->event_count || options->switches || options->stall_threshold_ns ? "perf_event"
                                                                                    : "marks";
}

void summary_print(const struct summary *summary, FILE *stream)
{
    const struct timeline_options *options = summary->options;
    const struct run *run = recorder_result(summary->recorder);
    char *target = report_target_name(recorder_target(summary->recorder)->spec);
    fprintf(stream, "\nTraced %s for %s, through %s.\n", target,
            duration_text(run->end_ns - run->start_ns).text, source_name(options));
    free(target);
    if (options->event_count || options->switches || shows_marks(options))
        print_events(summary, stream);
    if (options->stall_threshold_ns)
        print_stalls(summary, stream);
    report_notes(recorder_notes(summary->recorder), stream);
    if (options->stall_threshold_ns && !timeline_totals(summary->timeline)->entries[ENTRY_STALL])
        fputs("Next: a lower --stalls, or `cst sample` for where the CPU time goes.\n", stream);
}

void summary_write_json(const struct summary *summary, FILE *stream)
{
    const struct timeline_totals *totals = timeline_totals(summary->timeline);
    const struct run *run = recorder_result(summary->recorder);
    uint64_t stalls = totals->entries[ENTRY_STALL];
    struct tally_list list = {0};
    uint64_t events = sort_tallies(summary, &list) + stalls;
    json_t *by_event = json_object();
    vector_each (tally, &list.tallies)
        json_object_set_new(by_event, tally->name, json_integer((json_int_t)tally->count));
    vector_free(&list.tallies);

    json_write(json_pack("{sI sI ss so so sI sI sI so}", "events", (json_int_t)events, "lost",
                         (json_int_t)totals->lost, "source", source_name(summary->options),
                         "stalls",
                         summary->options->stall_threshold_ns ? json_integer((json_int_t)stalls)
                                                              : json_null(),
                         "by_event", by_event, "start_ns", (json_int_t)run->start_ns, "end_ns",
                         (json_int_t)run->end_ns, "start_wall_ns", (json_int_t)run->start_wall_ns,
                         "notes", json_notes(recorder_notes(summary->recorder))),
               stream);
}

void summary_free(struct summary *summary)
{
    idmap_free(&summary->tallies, free);
    for (size_t i = 0; i < LONGEST_STALLS; i++)
        text_free(&summary->longest[i].line);
}
