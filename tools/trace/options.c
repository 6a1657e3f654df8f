#include "trace/options.h"

#include <errno.h>

#include "base/clock.h"
#include "cli/recording_option.h"
#include "cli/report.h"
#include "trace/output/denial.h"

#define DEFAULT_STALL_NS (100 * NS_PER_MS)

/* These options are kept in their order, since a filter binds to the one before it. */
enum selector_kind {
    SELECT_EVENTS,
    SELECT_SYSCALLS,
    SELECT_FUNCTION,
    SELECT_STALLS,
    SELECT_FILTER
};

struct selector {
    enum selector_kind kind;
    const char *argument;
};

static VECTOR(struct selector) selectors;
static struct trace_options given;

static int option_selector(const char *argument, void *value, struct error *error)
{
    enum selector_kind kind = *(enum selector_kind *)value;
    vector_push(&selectors, (struct selector){kind, argument});
    return kind == SELECT_STALLS ? option_duration(argument, &given.stall_threshold_ns, error) : 0;
}

#define SELECT(kind)                       \
    option_selector, &(enum selector_kind) \
    {                                      \
        SELECT_##kind                      \
    }

static const struct option_spec options[] = {
    {'e', "event", "LIST", SELECT(EVENTS),
     "events to record: tracepoints (globs and bare names too), uprobe:PATH:FUNC, "
     "uretprobe:PATH:FUNC, usdt:PATH:NAME, page-faults, cst:mark, cst:span, "
     "cst:request, cst:switch; may repeat"},
    {0, "syscalls", "[=LIST]", SELECT(SYSCALLS),
     "each system call, or those listed, with its arguments, result and duration"},
    {0, "func", "[PATH:]FUNC", SELECT(FUNCTION),
     "each call of a function, with its arguments, result and duration; may repeat"},
    {0, "filter", "EXPR", SELECT(FILTER),
     "keep what matches, as in 'fd == 3 && duration_ns > 1ms'; binds to the option before it, or "
     "to all if it comes first"},
    {'g', "stacks", NULL, option_flag, &given.stacks, "take a stack with each event and call"},
    {0, "hist", NULL, option_flag, &given.histograms,
     "histograms of the durations; without -o, in place of the lines"},
    {0, "stalls", "TIME", SELECT(STALLS),
     "report each time that a thread sleeps, waits for a CPU or spins for this long"},
    {0, "exact", NULL, option_flag, &given.exact,
     "time stalls by every context switch, even in a program that this slows down"},
    {0, "idle", NULL, option_flag, &given.idle,
     "list idle waits in text too; without this they are summed in one line"},
    {0, "flight", "TIME", option_duration, &given.flight_ns,
     "keep the last TIME in memory, and write it only when a stall occurs"},
    {'o', "output", "FILE", option_strings, &given.paths,
     "write the trace as .txt, .jsonl, .json (Perfetto) or .cst (a recording); may repeat"},
    {0, "json", NULL, option_flag, &given.json, "show the trace as JSON lines"},
    {0, "summary", "FILE", option_string, &given.summary_path, "write the totals as JSON"},
    {0, "list", NULL, option_flag, &given.list,
     "list the events that can be traced, or those that match the word after it"},
    {0},
};

static const struct example examples[] = {
    {"cst trace -- ./server", "its marks, spans and requests, and stalls over 100 ms"},
    {"cst trace --stalls 200ms -p 4107 -d 5m", "watch a running process for a rare stall"},
    {"sudo cst trace -e 'sys_enter_open*' -- ls", "each file that a command opens"},
    {"sudo cst trace -e 'sched:*' -o sched.jsonl -- make", "the scheduler's events, for a script"},
    {"sudo cst trace --syscalls --filter 'duration_ns > 1ms' -g -p 4107",
     "slow calls, and who made them"},
    {"sudo cst trace --func parse --hist -- ./server", "how long one function takes"},
    {"sudo cst trace --list sched", "the scheduler's tracepoints"},
    {0},
};

static const struct command command = {
    .name = "trace",
    .summary = "record which events occurred, and when",
    .description =
        "Shows each event with its time, thread and fields, in time order. Asked for none, "
        "it shows the marks, spans and requests of cst.h, and stalls "
        "over 100 ms. Only the kernel's tracepoints, system calls and probes need root.",
    .overhead = "Grows with the rate of events: each costs the target up to about a microsecond. "
                "--stalls pays that for every context switch. Above 5,000 switches a second, and "
                "without perf_event, it polls /proc instead, with up to a tenth of a CPU.",
    .takes_stacks = true,
    .takes_title = true,
    .options = options,
    .examples = examples,
};

const struct trace_options *trace_options_parse(int argc, char **argv)
{
    options_parse(&command, argc, argv, &given.target);
    if (given.list)
        return &given;
    options_require_target(&given.target);
    given.recording = recording_option_take(&given.paths);
    if (given.recording && given.flight_ns)
        report_usage("a recording holds the whole run: with --flight, write .txt, .jsonl or .json");
    return &given;
}

static int add_selector(struct selection *selection, const struct selector *selector,
                        struct error *error)
{
    if (selector->kind == SELECT_EVENTS)
        return selection_add_events(selection, selector->argument, error);
    if (selector->kind == SELECT_SYSCALLS)
        return selection_add_syscalls(selection, selector->argument, &given.target, error);
    if (selector->kind == SELECT_FUNCTION)
        return selection_add_function(selection, selector->argument, &given.target, error);
    if (selector->kind == SELECT_STALLS)
        selection_add_stalls(selection, given.stall_threshold_ns);
    else
        selection_add_filter(selection, selector->argument);
    return 0;
}

int trace_options_select(struct selection *selection, struct notes *notes, struct error *error)
{
    vector_each (selector, &selectors)
        if (add_selector(selection, selector, error) < 0)
            return -1;
    bool by_default = !selection->group_count;
    if (by_default && selection_add_events(selection, "marks", error) < 0)
        return -1;
    if (by_default || (given.flight_ns && !given.stall_threshold_ns))
        selection_add_stalls(selection, DEFAULT_STALL_NS);
    if (selection->list.events.count && given.target.source == SOURCE_FALLBACK)
        return error_set(error, EPERM, "'%s' needs perf_event, which --source fallback rules out.",
                         selection->list.events.items->name);
    selection->options.may_poll = !given.exact && !given.recording;
    selection->options.event_stacks = given.stacks && selection->list.events.count;
    return selection_finish(selection, notes, error);
}

void trace_options_advise(const struct error *error)
{
    if (error->code != EACCES && error->code != EPERM)
        return;
    struct text asked = {0};
    vector_each (selector, &selectors) {
        if (selector->kind == SELECT_EVENTS || selector->kind == SELECT_FUNCTION)
            text_printf(&asked, "%s ",
                        selector->kind == SELECT_EVENTS ? selector->argument : "uprobe");
        if (selector->kind == SELECT_SYSCALLS)
            text_add(&asked, "syscalls ");
    }
    if (asked.length)
        denial_advise(asked.bytes, &given.target, stderr);
    text_free(&asked);
}
