/* The one definition of idle: had the thread nothing to do, or was it being held up?
 *
 * The longest waits in any program belong to idle threads, so without this every list of stalls
 * would be topped by waits that harm no one. The rules are a table in idle.c, and the first row
 * that fits decides.
 *
 * Trace and recordings ask as each wait ends, and mark it idle if the answer is IDLE. Triage asks
 * about each site once the run is over, and reports it if the answer is HELD_UP. So on the same
 * evidence, what triage reports is never what trace calls idle.
 */
#pragma once

#include "models/offcpu/sites.h"

/* `thread` and `site` are what thread_summary_add has just been given and has returned. */
struct idle_verdict idle_judge_wait(const struct thread_summary *thread,
                                    const struct wait_site *site, const struct wait *wait);
/* The verdict on the site's longest wait. */
struct idle_verdict idle_judge_site(const struct thread_summary *thread,
                                    const struct wait_site *site);
