/* Which processes of a cgroup have the probes. Part of perf_stream.
 *
 * A probe's event on a cgroup would put breakpoints into every process of the machine. So probes
 * are opened on the group's threads, and inherited by what those start. The kernel does not report
 * a process that is moved into the group or out of it, so the members are compared now and then.
 */
#pragma once

#include "base/idmap.h"
#include "recorder/recorder.h"

struct probed_members {
    struct recorder *recorder;
    struct idmap probed;
    struct idmap doubted; /* at the last comparison, so that the next one decides */
    uint64_t due_ns;
};

/* Before the recorder is opened. `members` starts as zeroes, and `source` is the probes' stream. */
void probed_members_attach(struct probed_members *members, struct source *source);
/* Replaces `processes` with the group's, and `scopes` with each of their threads on each CPU. */
void probed_members_list(const struct probed_members *members, struct pid_list *processes,
                         struct scope_list *scopes);
/* Whether the group has a thread that `scopes` lacks. */
bool probed_members_outgrew(const struct probed_members *members, const struct scope_list *scopes);
/* Records that just these have the probes now. */
void probed_members_set(struct probed_members *members, const struct pid_list *processes);
/* Whether the probes have to be opened anew. Call it after each drain. */
bool probed_members_changed(struct probed_members *members);
void probed_members_clear(struct probed_members *members);
