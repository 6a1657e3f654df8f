/* Connects the waits and the CPU samples of a run to a ledger. */
#include "models/offcpu/wall.h"

#include "base/clock.h"
#include "core/perf.h"
#include "models/offcpu/waits.h"
#include "models/offcpu/wall_ledger.h"
#include "models/offcpu/wall_pool.h"
#include "recorder/procfs/switches.h"

#define TICK_NS (2 * NS_PER_MS)

enum {
    OFFCPU_SAMPLES = 16 /* a tick: this bounds the cost, however many threads there are */
};

struct wall {
    struct recorder *recorder;
    struct stacks *stacks;
    struct sampler *sampler; /* or NULL */
    struct waits *waits;
    struct ledger ledger;
};

static void on_sample(const struct sample *sample, void *ledger)
{
    ledger_add_sample(ledger, sample);
}

static void on_wait(const struct wait *wait, void *ledger)
{
    ledger_add_wait(ledger, wait);
}

static void on_record(const struct record *record, void *context)
{
    struct wall *wall = context;
    struct profile *profile = wall->ledger.profile;
    bool of_switches = record->source == waits_switches(wall->waits);
    profile->start_ns = recorder_result(wall->recorder)->start_ns;
    if (of_switches && record->kind == RECORD_LOST)
        profile->lost += record->lost.count;
    if (of_switches || record->kind != RECORD_GAP ||
        recorder_is_task_source(wall->recorder, record->source))
        ledger_add_record(&wall->ledger, record, recorder_thread_name(wall->recorder, record->tid));
}

struct wall *wall_new(struct recorder *recorder, struct stacks *stacks,
                      const struct sampler_options *running, struct error *error)
{
    struct wall *wall = xmalloc(sizeof *wall);
    struct profile *profile = profile_new(stacks_table(stacks));
    *wall = (struct wall){
        recorder, stacks,
        .ledger = {profile, TICK_NS, SURE_SLEEP_NS, .with_running = running != NULL,
                   .kernel_hidden = !perf_kernel_allowed() &&
                                    target_uses_perf(recorder_target(recorder)->spec)}};
    if (running) {
        struct sampler_options options = *running;
        options.event = "cpu-clock";
        options.kernel_accounted_for = true;
        options.on_sample = on_sample;
        options.context = &wall->ledger;
        wall->sampler = sampler_new(recorder, stacks, &options, error);
        if (!wall->sampler) {
            wall_free(wall);
            return NULL;
        }
    }
    wall->waits = waits_attach(recorder, stacks,
                               &(struct waits_options){.sure_ns = SURE_SLEEP_NS,
                                                       .tick_ns = TICK_NS,
                                                       .offcpu_samples = OFFCPU_SAMPLES,
                                                       .running_stacks = true});
    waits_add_listener(wall->waits, on_wait, &wall->ledger);
    recorder_add_sink(recorder, on_record, wall);
    profile->source = waits_switches(wall->waits)->name;
    profile->event = running ? "wall" : "off-cpu";
    profile->weight_is_time = profile->elapsed = true;
    profile->notes = recorder_notes(recorder);
    return wall;
}

void wall_free(struct wall *wall)
{
    if (!wall)
        return;
    ledger_finish(&wall->ledger, 0);
    waits_free(wall->waits);
    sampler_free(wall->sampler);
    profile_free(wall->ledger.profile);
    free(wall);
}

struct sampler *wall_sampler(const struct wall *wall)
{
    return wall->sampler;
}

struct waits *wall_waits(const struct wall *wall)
{
    return wall->waits;
}

struct profile *wall_profile(struct wall *wall)
{
    return wall->ledger.profile;
}

static void count_truncated(struct profile *profile)
{
    frame_id truncated = stack_table_add_label(profile->table, "[truncated]");
    vector_each (row, &profile->rows)
        for (stack_id stack = row->stack; stack; stack = stack_table_caller(profile->table, stack))
            if (stack_table_leaf(profile->table, stack) == truncated)
                profile->truncated += row->amount.samples;
}

static void add_notes(const struct ledger *ledger, bool polled, struct notes *notes)
{
    struct amount total = ledger->profile->total;
    if (total.estimated)
        notes_add(notes,
                  "Estimated: the stacks of %s (%.1f%%). Each thread's total is %s, but its "
                  "sleeps of under %s%s were divided among the stacks that were seen.",
                  duration_text(total.estimated).text,
                  100 * (double)total.estimated / (double)total.weight, polled ? "polled" : "exact",
                  duration_text(SURE_SLEEP_NS).text,
                  ledger->with_running ? " and its time on a CPU" : "");
    if (ledger->unread_ns)
        notes_add(notes,
                  "Not seen: the stacks of %s of long sleeps. They could not be read, or ended "
                  "before they were sampled.",
                  duration_text(ledger->unread_ns).text);
    if (ledger->lost_ns)
        notes_add(notes, "Lost: what threads did for %s in all, shown as [lost]. %s",
                  duration_text(ledger->lost_ns).text,
                  polled ? "cst was held up." : "A ring was full.");
    if (!ledger->with_running)
        notes_add(notes, "Not seen: time on a CPU. `cst sample --wall` adds it.");
    else if (ledger->kernel_hidden)
        notes_add(notes,
                  "Not seen: stacks while running in the kernel (%s). That time has a label.",
                  perf_restriction());
}

struct profile *wall_finish(struct wall *wall)
{
    struct profile *profile = wall->ledger.profile;
    const struct run *run = recorder_result(wall->recorder);
    profile->start_ns = run->start_ns;
    profile->end_ns = run->end_ns;
    profile->start_wall_ns = run->start_wall_ns;
    waits_finish(wall->waits);
    ledger_finish(&wall->ledger, run->end_ns);
    count_truncated(profile);
    add_notes(&wall->ledger, switches_resolution_ns(waits_switches(wall->waits)) > 0,
              recorder_notes(wall->recorder));
    if (wall->sampler) {
        const struct profile *running = sampler_finish(wall->sampler);
        profile->lost += running->lost;
        profile->throttled = running->throttled;
        profile->rate_hz = running->rate_hz;
        profile_spread_unsampled(profile, running->total.unsampled);
    } else {
        stacks_name_all(wall->stacks);
    }
    return profile;
}
