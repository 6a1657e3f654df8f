/* A timeline: the tracing model, as a part that any program can attach to a recorder.
 *
 *     struct timeline *timeline = timeline_attach(recorder, &options);
 *     timeline_add_listener(timeline, show, NULL);
 *     recorder_open, recorder_run, timeline_finish, ..., recorder_free, timeline_free
 *
 * The caller adds the source of its events. The timeline adds those of switches and marks, and
 * turns the records of all three into entries. It ignores other sources, so the same recorder can
 * count and sample too. Listeners get entries in time order, a stall at the time of its end.
 * timeline_format.h writes them as text and JSON.
 */
#pragma once

#include "core/events/event.h"
#include "core/tracepoints/filter.h"
#include "models/offcpu/stalls.h"
#include "models/offcpu/waits.h"
#include "models/trace/payload.h"
#include "models/trace/spans.h"
#include "recorder/recorder.h"

enum entry_kind {
    ENTRY_EVENT,   /* a tracepoint or a software event */
    ENTRY_SWITCH,  /* "cst:switch" */
    ENTRY_MARK,    /* "cst:mark" */
    ENTRY_SPAN,    /* "cst:span", once as it begins and once as it ends */
    ENTRY_REQUEST, /* "cst:request", likewise */
    ENTRY_STALL,   /* "stall" */
    ENTRY_LOST,    /* "lost" */
    ENTRY_CALL,    /* a system call or a function, from entry to return; ordered by its end */
    ENTRY_KIND_COUNT
};

struct paired_call {
    const char *name; /* "openat", "parse_line"; lives as long as the timeline */
    bool is_function;
    bool duration_known; /* both ends were seen, and nothing between them was lost */
    uint64_t duration_ns;
    uint32_t depth; /* how many traced functions of its thread are open around it */
    struct payload arguments, result;
};

/* What an entry points to is valid only during the call that delivers it. */
struct timeline_entry {
    enum entry_kind kind;
    uint64_t time_ns;       /* of a stall or a call: its start */
    uint64_t resolution_ns; /* if it was found by polling: how far off its times may be */
    int32_t pid, tid, cpu;  /* -1 where unknown */
    const char *comm;       /* NULL where unknown */
    const char *event;
    /* Of a mark or a stall: where the thread was. Of a span or a request: that one itself. */
    struct span_context context;
    const struct record *record; /* what it was made from; NULL for a stall */
    const struct stack_table *table;
    stack_id stack; /* named; EMPTY_STACK if none was taken */
    struct {
        bool paired; /* it is the return of a call whose entry is traced too */
        bool known;  /* and that entry was seen */
        uint64_t duration_ns;
    } since_entry; /* ENTRY_EVENT */
    union {
        const struct trace_fields *fields; /* ENTRY_EVENT: decodes the payload; NULL if none */
        struct {
            bool end;
            bool duration_known; /* it is an end, and its beginning was seen */
            uint64_t duration_ns;
        } boundary; /* ENTRY_SPAN and ENTRY_REQUEST */
        struct stall stall;
        struct paired_call call; /* ENTRY_CALL, whose event is "syscall" or "function" */
        struct {
            uint64_t count;
            const char *what; /* "events", "switches" or "marks" */
        } lost;
    };
};

/* What becomes of one event. A filter may be NULL. */
struct event_use {
    bool shown;   /* each occurrence is an ENTRY_EVENT */
    bool as_call; /* it is the entry of a call, and makes an ENTRY_CALL with its return */
    const struct filter *filter, *call_filter;
};

struct timeline_options {
    const struct event *events; /* each occurrence is an entry; they must outlive the recorder */
    size_t event_count;
    const struct source *event_source;              /* where their records come from */
    const struct event_use *uses;                   /* one for each event; NULL shows them all */
    bool event_stacks;                              /* take a stack with each */
    const struct filter *filters[ENTRY_KIND_COUNT]; /* for the other kinds, or NULL */
    uint64_t stall_threshold_ns;                    /* 0: do not look for stalls */
    bool marks, spans, requests, switches;          /* which of these become entries */
    bool all_waits;         /* attach waits even with no stall threshold: see timeline_waits */
    bool may_poll;          /* if only stalls need the switches: see switches_allow_polling */
    bool hides_idle_causes; /* no listener shows who ended an idle wait, so it needs no names */
    /* What other models on the recorder have attached already. If NULL, and needed, the timeline
     * makes its own. The waits' sure_ns must not be above the threshold. */
    struct stacks *stacks;
    struct waits *waits;
};

struct timeline_totals {
    uint64_t entries[ENTRY_KIND_COUNT];
    uint64_t filtered_out; /* by cst; what the kernel filters is never seen */
    uint64_t lost;         /* the sum of the ENTRY_LOST counts */
    uint64_t marks_read;   /* calls of cst.h, whether or not they became entries */
};

typedef void timeline_listener(const struct timeline_entry *entry, void *context);

/* Call it before recorder_open. It adds the source of marks itself, when it needs one. */
struct timeline *timeline_attach(struct recorder *recorder, const struct timeline_options *options);
void timeline_add_listener(struct timeline *timeline, timeline_listener *listener, void *context);
/* After recorder_run: delivers the stalls that were still under way, and adds notes on losses. */
void timeline_finish(struct timeline *timeline);
/* For a listener to every wait. NULL unless there is a stall threshold or `all_waits`. */
struct waits *timeline_waits(const struct timeline *timeline);
/* Of the latest run. */
const struct timeline_totals *timeline_totals(const struct timeline *timeline);
/* After recorder_free. */
void timeline_free(struct timeline *timeline);

/* The name of any kind but ENTRY_EVENT. */
const char *entry_kind_name(enum entry_kind kind);
/* Of the thread after a RECORD_SWITCH. */
enum stall_state timeline_switch_state(const struct record *record);
/* The source of its switches, or NULL. */
const struct source *timeline_switches(const struct timeline *timeline);
/* Likewise of its events and of its marks; and what its stacks come from. */
const struct source *timeline_event_source(const struct timeline *timeline);
const struct source *timeline_mark_source(const struct timeline *timeline);
struct stacks *timeline_stacks(const struct timeline *timeline);
