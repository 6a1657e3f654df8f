#include "stacks/processes.h"

#include "recorder/procfs/procfs.h"

struct process {
    struct binary *program;
    struct address_space space;
    struct idmap threads; /* a set: the process is over when the last of them is */
    bool loading;
};

static void free_process(void *value)
{
    struct process *process = value;
    if (!process)
        return;
    address_space_clear(&process->space);
    idmap_free(&process->threads, NULL);
    free(process);
}

static struct process *process_of(struct processes *processes, int32_t pid)
{
    return idmap_ensure(&processes->by_pid, pid, sizeof(struct process));
}

static void on_map(struct processes *processes, const struct record *record)
{
    struct mapping mapping = {
        .start = record->map.start,
        .end = record->map.start + record->map.length,
        .binary = binaries_for_map(processes->binaries, record),
    };
    mapping.file_offset =
        mapping.binary->kind == MODULE_JIT ? mapping.start : record->map.file_offset;
    struct process *process = process_of(processes, record->pid);
    address_space_map(&process->space, mapping);
    if (!process->program && mapping.binary->kind == MODULE_FILE && !mapping.binary->is_vdso)
        process->program = mapping.binary;
}

static void on_thread(struct processes *processes, const struct record *record)
{
    bool forked = record->kind == RECORD_FORK && record->pid != record->fork.parent_pid;
    if (forked || (record->kind == RECORD_COMM && record->comm.exec))
        free_process(idmap_remove(&processes->by_pid, record->pid));
    struct process *process = process_of(processes, record->pid);
    process->loading = record->kind == RECORD_COMM && record->comm.exec;
    if (forked) {
        address_space_copy(&process->space, processes_space(processes, record->fork.parent_pid));
        process->program = processes_program(processes, record->fork.parent_pid);
    }
    idmap_put(&process->threads, record->tid, process);
}

static void on_exit_of_thread(struct processes *processes, const struct record *record)
{
    struct process *process = idmap_get(&processes->by_pid, record->pid);
    if (process && idmap_remove(&process->threads, record->tid) && !process->threads.count)
        free_process(idmap_remove(&processes->by_pid, record->pid));
}

void processes_observe(struct processes *processes, const struct record *record)
{
    if (record->kind == RECORD_MAP)
        on_map(processes, record);
    else if (record->kind == RECORD_FORK || record->kind == RECORD_COMM)
        on_thread(processes, record);
    else if (record->kind == RECORD_EXIT)
        on_exit_of_thread(processes, record);
}

void processes_forget_maps(struct processes *processes)
{
    idmap_each (slot, &processes->by_pid)
        address_space_clear(&((struct process *)slot->value)->space);
}

bool processes_is_loading(struct processes *processes, int32_t pid, bool mapped)
{
    struct process *process = idmap_get(&processes->by_pid, pid);
    if (process && mapped)
        process->loading = false;
    return process && process->loading;
}

const struct address_space *processes_space(const struct processes *processes, int32_t pid)
{
    static const struct address_space empty;
    const struct process *process = idmap_get(&processes->by_pid, pid);
    return process ? &process->space : &empty;
}

struct binary *processes_program(const struct processes *processes, int32_t pid)
{
    const struct process *process = idmap_get(&processes->by_pid, pid);
    return process ? process->program : NULL;
}

void processes_mark_binaries(struct processes *processes)
{
    struct pid_list gone = {0};
    idmap_each (slot, &processes->by_pid) {
        const struct process *process = slot->value;
        if (procfs_is_gone((pid_t)slot->key)) {
            vector_push(&gone.ids, (pid_t)slot->key);
            continue;
        }
        if (process->program)
            process->program->in_use = true;
        vector_each (mapping, &process->space.mappings)
            mapping->binary->in_use = true;
    }
    vector_each (pid, &gone.ids)
        free_process(idmap_remove(&processes->by_pid, *pid));
    vector_free(&gone.ids);
}

void processes_free(struct processes *processes)
{
    idmap_free(&processes->by_pid, free_process);
}
