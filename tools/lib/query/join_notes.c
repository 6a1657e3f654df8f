/* A join that fails in silence looks like a program that is fast. These notes name the causes. */
#include "query/join.h"

#define POOR_SHARE 0.25 /* outside requests, beyond this, it needs explaining */

static double percent(const struct tally *tally, uint64_t weight)
{
    return 100 * (double)weight / (double)tally->unfiltered.weight;
}

static struct text id_of(const struct tally *tally, uint32_t request_plus_one)
{
    struct text id = {0};
    request_id_write(tally->keys->requests->ids.items[request_plus_one - 1], &id);
    return id;
}

static void explain_table(const struct tally *tally, struct notes *notes)
{
    const struct join_totals *join = &tally->join;
    if (tally->clues.unlisted) {
        struct text id = id_of(tally, tally->clues.unlisted);
        notes_add(notes,
                  "Not joined: %.3g%% is in requests that no table lists, such as %s. The tables "
                  "have %s of the %s requests.%s",
                  percent(tally, join->not_in_table.weight), id.bytes,
                  with_commas(join->requests_in_table).text, with_commas(join->requests).text,
                  join->requests_in_table * 2 < join->requests
                      ? " Are they of another run, or is their id not the one that was marked?"
                      : "");
        text_free(&id);
    }
    if (tally->clues.listed_twice) {
        struct text id = id_of(tally, tally->clues.listed_twice);
        notes_add(notes,
                  "Not joined: %.3g%% is in requests that the tables list twice with different "
                  "labels, such as %s. Neither row was used.",
                  percent(tally, join->ambiguous.weight), id.bytes);
        text_free(&id);
    }
}

static void explain_uncertain(const struct tally *tally, struct notes *notes)
{
    uint64_t lost = tally->join.uncertain.weight - tally->clues.contested;
    if (lost)
        notes_add(notes,
                  "Not joined: %.3g%% is where marks were lost, or after a request whose end was "
                  "not seen. It was given to no request.",
                  percent(tally, lost));
    if (tally->clues.contested)
        notes_add(notes,
                  "Not joined: %.3g%% is where one thread was in two requests at once. On an event "
                  "loop, log each time slice that a request runs, and not its whole life.",
                  percent(tally, tally->clues.contested));
}

struct log_facts {
    bool has_log;
    size_t threads, strangers; /* the second: those that their recording lacks */
    uint64_t example;
};

static struct log_facts study_logs(const struct tally *tally)
{
    struct log_facts facts = {0};
    vector_each (request, &tally->keys->requests->all)
        facts.has_log |= request->logged;
    vector_each (input, &tally->keys->inputs->all) {
        idmap_each (slot, &input->intervals.threads) {
            const struct interval_list *given = &((struct thread_intervals *)slot->value)->given;
            facts.threads += given->all.count > 0;
            if (given->all.count && !given->all.items[0].thread) {
                facts.strangers++;
                facts.example = slot->key;
            }
        }
    }
    return facts;
}

static void add_cause(const struct tally *tally, struct text *text, uint64_t weight,
                      const char *cause)
{
    if (percent(tally, weight) >= 1)
        text_printf(text, "%s %.0f%% %s", text->length ? "," : ":", percent(tally, weight), cause);
}

static void explain_outside(const struct tally *tally, struct notes *notes)
{
    const struct clues *clues = &tally->clues;
    struct log_facts logs = study_logs(tally);
    if (logs.has_log && logs.strangers)
        notes_add(notes,
                  "The recording lacks %zu of the %zu threads with requests, such as %llu. A log "
                  "needs the kernel's thread ids as cst sees them (gettid(); in Python, "
                  "threading.get_native_id()), and a container has other ids than its host.",
                  logs.strangers, logs.threads, (unsigned long long)logs.example);
    uint64_t outside = tally->join.outside.weight;
    if (percent(tally, outside) <= 100 * POOR_SHARE)
        return;
    struct text causes = {0};
    add_cause(tally, &causes, clues->on_other_threads, "on threads that worked on none");
    add_cause(tally, &causes, clues->before_first, "before the first");
    add_cause(tally, &causes, clues->after_last, "after the last");
    add_cause(tally, &causes,
              outside - clues->on_other_threads - clues->before_first - clues->after_last,
              tally->keys->inputs->all.items[0].recording ? "between them" : "has no request_id");
    const char *advice = "";
    if (tally->keys->inputs->metric.with_waits)
        advice = " Threads that wait for work are in none.";
    else if (logs.has_log)
        advice = " If that is too much, check that the log is of this run, and that its clock is "
                 "CLOCK_MONOTONIC.";
    notes_add(notes, "%.0f%% is in no request%s.%s `--where request_id=` shows what it is.",
              percent(tally, outside), text_string(&causes), advice);
    text_free(&causes);
}

static void explain_no_requests(const struct tally *tally, struct notes *notes)
{
    if (tally->keys->requests->all.count)
        notes_add(notes, "Nothing joined: all the requests are from before or after the recording. "
                         "The log is of another run, or on another clock than CLOCK_MONOTONIC.");
    else if (tally->keys->inputs->all.items[0].recording)
        notes_add(notes, "Nothing joined: the recording has no requests. Mark them with "
                         "cst_request_begin and cst_request_end of cst.h, or give --request-log "
                         "FILE.");
    else
        notes_add(notes, "Nothing joined: the profile has no times and no request_id label. Make a "
                         "recording with `cst sample -o run.cst -- COMMAND`.");
}

void join_add_notes(const struct tally *tally, struct notes *notes)
{
    if (!tally->join.attempted || !tally->unfiltered.weight)
        return;
    if (tally->join.requests) {
        explain_table(tally, notes);
        explain_outside(tally, notes);
    } else {
        explain_no_requests(tally, notes);
    }
    explain_uncertain(tally, notes);
}
