#include "recorder/perf/members.h"

#include "base/clock.h"
#include "core/cpus.h"
#include "recorder/procfs/procfs.h"
#include "recorder/target/system_wide.h"

#define COMPARE_PERIOD_NS (50 * NS_PER_MS)

static void follow(const struct record *record, void *context)
{
    struct probed_members *members = context;
    if (record->kind == RECORD_FORK && idmap_get(&members->probed, record->fork.parent_pid))
        idmap_put(&members->probed, record->pid, members);
    /* A service manager moves a process into the group, and then has it run the program. */
    if (record->kind == RECORD_COMM && record->comm.exec &&
        !idmap_get(&members->probed, record->pid))
        members->due_ns = 0;
}

void probed_members_attach(struct probed_members *members, struct source *source)
{
    members->recorder = source->recorder;
    source->drain_period_ns = COMPARE_PERIOD_NS;
    recorder_follow_tasks(source->recorder, true); /* with maps, each record wakes cst at once */
    recorder_add_early_sink(source->recorder, follow, members);
}

void probed_members_list(const struct probed_members *members, struct pid_list *processes,
                         struct scope_list *scopes)
{
    struct pid_list threads = {0};
    processes->ids.count = scopes->scopes.count = 0;
    scopes->inherit = true;
    system_wide_processes(recorder_target(members->recorder), processes);
    vector_each (pid, &processes->ids)
        procfs_threads(*pid, &threads);
    vector_each (tid, &threads.ids)
        vector_each (cpu, &cpus_online()->ids)
            vector_push(&scopes->scopes, (struct scope){.pid = *tid, .cpu = *cpu});
    vector_free(&threads.ids);
}

bool probed_members_outgrew(const struct probed_members *members, const struct scope_list *scopes)
{
    struct pid_list processes = {0};
    struct scope_list now = {0};
    struct idmap known = {0};
    probed_members_list(members, &processes, &now);
    vector_each (scope, &scopes->scopes)
        idmap_put(&known, scope->pid, scope);
    bool outgrew = false;
    vector_each (scope, &now.scopes)
        outgrew |= !idmap_get(&known, scope->pid);
    idmap_free(&known, NULL);
    vector_free(&now.scopes);
    vector_free(&processes.ids);
    return outgrew;
}

void probed_members_set(struct probed_members *members, const struct pid_list *processes)
{
    probed_members_clear(members);
    vector_each (pid, &processes->ids)
        idmap_put(&members->probed, *pid, members);
}

/* The cgroup's list changes a little before the record of a fork or an exit arrives. So a
 * difference counts only if the previous comparison found it too. */
static bool is_confirmed(struct probed_members *members, pid_t pid, struct idmap *doubted)
{
    idmap_put(doubted, pid, members);
    return idmap_get(&members->doubted, pid);
}

static bool has_joined(struct probed_members *members, pid_t pid, struct idmap *doubted)
{
    struct task_stat stat;
    if (!procfs_stat(pid, 0, &stat) ||
        (idmap_get(&members->probed, stat.parent) && !is_confirmed(members, pid, doubted)))
        return false;
    notes_add(recorder_notes(members->recorder),
              "A process was moved into the cgroup during the run. Its probe hits in the first "
              "50 ms or so may be missing.");
    return true;
}

static bool is_running(pid_t pid)
{
    struct task_stat stat;
    return procfs_stat(pid, 0, &stat) && stat.state != 'Z';
}

bool probed_members_changed(struct probed_members *members)
{
    if (!members->recorder || clock_now_ns() < members->due_ns)
        return false;
    members->due_ns = clock_now_ns() + COMPARE_PERIOD_NS;
    struct pid_list processes = {0};
    struct idmap probed = {0}, doubted = {0};
    bool changed = false;
    system_wide_processes(recorder_target(members->recorder), &processes);
    vector_each (pid, &processes.ids) {
        if (idmap_get(&members->probed, *pid))
            idmap_put(&probed, *pid, members);
        else
            changed |= has_joined(members, *pid, &doubted);
    }
    idmap_each (slot, &members->probed) {
        if (!idmap_get(&probed, slot->key) && is_running((pid_t)slot->key)) {
            idmap_put(&probed, slot->key, members);
            changed |= is_confirmed(members, (pid_t)slot->key, &doubted);
        }
    }
    probed_members_clear(members);
    members->probed = probed;
    members->doubted = doubted;
    vector_free(&processes.ids);
    return changed;
}

void probed_members_clear(struct probed_members *members)
{
    idmap_free(&members->probed, NULL);
    idmap_free(&members->doubted, NULL);
}
