#include "query/waiting_notes.h"

#include <math.h>

#include "base/clock.h"

static struct short_text time_text(double ns)
{
    return duration_text((uint64_t)ns);
}

bool waiting_notes_add(const struct request_totals *totals, uint64_t held_ns, const char *subject,
                       struct notes *notes)
{
    double held = (double)held_ns, waiting_ns = totals->asleep_ns + totals->runnable_ns;
    bool waited = waiting_ns > held / 2, parked = totals->parked_ns > held;
    bool unexplained = isnan(waiting_ns) && totals->cpu_ns < held / 2;
    const char *advice = totals->runnable_ns > totals->asleep_ns
                             ? "They were short of CPUs: look at the machine's load, the number "
                               "of threads and any CPU quota before their code."
                             : "`--metric wait` shows where.";
    if (waited)
        notes_add(notes,
                  "%s were mostly waiting, which CPU samples do not show: of %s, they were %s "
                  "asleep and %s waiting for a CPU. %s",
                  subject, time_text(held).text, time_text(totals->asleep_ns).text,
                  time_text(totals->runnable_ns).text, advice);
    if (unexplained)
        notes_add(notes,
                  "%s took %s, and CPU samples account for %s. They may have been waiting, which "
                  "was not recorded: use `cst sample -o run.cst -- COMMAND`, then `--metric wait`.",
                  subject, time_text(held).text, time_text(totals->cpu_ns).text);
    if (parked)
        notes_add(
            notes,
            "%s were mostly parked: for %s no thread was working on them (in a queue, or "
            "between iterations of an event loop), against %s of work. That time has no stack.",
            subject, time_text(totals->parked_ns).text, time_text(held).text);
    return waited || unexplained || parked;
}
