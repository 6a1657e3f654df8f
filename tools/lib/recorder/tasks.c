#include "recorder/tasks.h"

#include <string.h>

#include "base/clock.h"
#include "recorder/procfs/procfs.h"
#include "recorder/target/system_wide.h"

/* A thread's name is kept for a while after its end, for the records that trail behind. */
#define LINGER_NS NS_PER_S
/* No program is loaded, run and ended in less than this. */
#define SHORTEST_LIFE_NS (60 * NS_PER_US)

struct thread {
    uint64_t exec_ns, ended_ns;
    char name[COMM_SIZE];
};

struct announcement {
    struct source *source;
    uint64_t time_ns;
};

static void announce_map(struct record *map, void *context)
{
    const struct announcement *announcement = context;
    map->time_ns = announcement->time_ns;
    recorder_emit(announcement->source, map);
}

void tasks_announce(struct tasks *tasks, pid_t pid, uint64_t time_ns)
{
    if (tasks->polled)
        return;
    struct pid_list threads = {0};
    procfs_threads(pid, &threads);
    vector_each (tid, &threads.ids) {
        struct task_stat stat;
        struct record comm = {
            .kind = RECORD_COMM, .pid = pid, .tid = *tid, .cpu = -1, .time_ns = time_ns};
        if (!procfs_stat(pid, *tid, &stat) || stat.state == 'Z')
            continue;
        memcpy(comm.comm.name, stat.name, COMM_SIZE);
        recorder_emit(tasks->source, &comm);
    }
    struct announcement announcement = {tasks->source, time_ns};
    if (tasks->with_maps && !procfs_maps(pid, announce_map, &announcement) && threads.ids.count)
        notes_add(recorder_notes(tasks->source->recorder),
                  "Not seen: the names of functions in process %d (its /proc/%d/maps is hidden).",
                  pid, pid);
    vector_free(&threads.ids);
}

void tasks_observe_early(struct tasks *tasks, const struct record *record)
{
    /* A process can be moved into a cgroup, and the kernel does not report that. */
    bool of_target = record->kind == RECORD_SAMPLE || record->kind == RECORD_SWITCH;
    if (tasks->newcomers && of_target && record->tid > 0 &&
        !idmap_get(&tasks->members, record->tid) && !record->source->sees_strangers) {
        idmap_put(&tasks->members, record->tid, tasks);
        tasks_announce(tasks, record->pid, record->time_ns - 1);
    }
    if ((record->kind == RECORD_COMM || record->kind == RECORD_FORK) && !tasks->introducing)
        idmap_put(&tasks->members, record->tid, tasks);
}

void tasks_introduce(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t time_ns)
{
    struct task_stat stat;
    if (idmap_get(&tasks->members, tid) || idmap_get(&tasks->members, pid) ||
        !procfs_stat(pid, tid, &stat))
        return;
    struct record record = {
        .kind = RECORD_COMM, .pid = pid, .tid = tid, .cpu = -1, .time_ns = time_ns};
    struct announcement announcement = {tasks->source, time_ns};
    memcpy(record.comm.name, stat.name, COMM_SIZE);
    tasks->introducing = true;
    recorder_emit(tasks->source, &record);
    procfs_maps(pid, announce_map, &announcement);
    /* The kernel will never report its end, and without one it would be remembered for ever. */
    record.kind = RECORD_EXIT;
    record.time_ns++;
    recorder_emit(tasks->source, &record);
    tasks->introducing = false;
}

/* Stamped with the present, because what /proc shows now may not have held any earlier. */
static void announce_again(struct tasks *tasks)
{
    const struct target *target = recorder_target(tasks->source->recorder);
    struct pid_list processes = {0};
    bool wide = target_is_system_wide(target->spec);
    if (wide)
        system_wide_processes(target, &processes);
    else
        vector_each (pid, &target->processes.ids)
            vector_push(&processes.ids, *pid);
    target_adopted(target, &processes);
    for (size_t i = 0; i < processes.ids.count; i++) {
        tasks_announce(tasks, processes.ids.items[i], clock_now_ns());
        if (!wide)
            procfs_children(processes.ids.items[i], &processes);
    }
    vector_free(&processes.ids);
}

static void sweep(struct tasks *tasks, uint64_t now_ns)
{
    struct pid_list gone = {0};
    idmap_each (slot, &tasks->threads) {
        const struct thread *thread = slot->value;
        if (thread->ended_ns && thread->ended_ns + LINGER_NS < now_ns)
            vector_push(&gone.ids, (pid_t)slot->key);
    }
    vector_each (tid, &gone.ids) {
        free(idmap_remove(&tasks->threads, *tid));
        idmap_remove(&tasks->members, *tid);
    }
    vector_free(&gone.ids);
    tasks->next_sweep_ns = now_ns + LINGER_NS;
}

void tasks_forget_ended(struct tasks *tasks)
{
    uint64_t now_ns = clock_now_ns();
    idmap_each (slot, &tasks->threads) {
        struct thread *thread = slot->value;
        if (!thread->ended_ns && procfs_is_gone((pid_t)slot->key))
            thread->ended_ns = now_ns;
    }
    idmap_each (slot, &tasks->members)
        if (!idmap_get(&tasks->threads, slot->key) && procfs_is_gone((pid_t)slot->key))
            ((struct thread *)idmap_ensure(&tasks->threads, slot->key, sizeof(struct thread)))
                ->ended_ns = now_ns;
    sweep(tasks, now_ns);
}

static void name_thread(struct tasks *tasks, const struct record *record, const char *name)
{
    bool exec = record->kind == RECORD_COMM && record->comm.exec;
    struct thread named = {.exec_ns = exec ? record->time_ns : 0};
    memcpy(named.name, name, strnlen(name, COMM_SIZE - 1));
    *(struct thread *)idmap_ensure(&tasks->threads, record->tid, sizeof named) = named;
}

static void end_thread(struct tasks *tasks, const struct record *record)
{
    struct thread *thread = idmap_get(&tasks->threads, record->tid);
    if (thread)
        thread->ended_ns = record->time_ns;
    /* In an exec that gains privilege, the kernel takes the events off and reports an exit. */
    if (thread && !tasks->polled && record->time_ns - thread->exec_ns < SHORTEST_LIFE_NS)
        notes_add(recorder_notes(tasks->source->recorder),
                  "Not seen: %s. The kernel stops watching a program that is set-id or unreadable; "
                  "run cst as the user that it runs as.",
                  thread->name);
    if (record->time_ns > tasks->next_sweep_ns)
        sweep(tasks, record->time_ns);
}

void tasks_observe(struct tasks *tasks, const struct record *record)
{
    if (record->kind == RECORD_COMM) {
        name_thread(tasks, record, record->comm.name);
    } else if (record->kind == RECORD_FORK) {
        name_thread(tasks, record, tasks_name(tasks, record->fork.parent_tid));
    } else if (record->kind == RECORD_EXIT) {
        end_thread(tasks, record);
    } else if (record->kind == RECORD_GAP && record->source == tasks->source) {
        announce_again(tasks);
    }
}

const char *tasks_name(const struct tasks *tasks, int32_t tid)
{
    const struct thread *thread = idmap_get(&tasks->threads, tid);
    return thread ? thread->name : tid == 0 ? "swapper" : "[unknown]";
}

void tasks_clear(struct tasks *tasks)
{
    idmap_free(&tasks->threads, free);
    idmap_free(&tasks->members, NULL);
}
