#include "recorder/preload/programs.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define LATEST_NEWS_NS (10 * NS_PER_S) /* no news is later than this */

enum {
    NAMES_MAX = 4,
    PROCESSES_KEPT = 4096,
    PROCESSES_MAX = 1 << 18
};

/* Times decide, not the order of the news: a parent tells of a spawn after its child has loaded. */
struct process {
    uint64_t exec_ns, answer_ns; /* the latest of each */
    char name[PRELOAD_NAME_SIZE];
};

static bool is_unanswered(const struct process *process)
{
    return process && process->exec_ns > process->answer_ns;
}

static void forget_answered(struct preload_programs *programs, uint64_t now_ns)
{
    struct idmap kept = {0};
    idmap_each (slot, &programs->processes) {
        struct process *process = slot->value;
        if (is_unanswered(process) || process->answer_ns + LATEST_NEWS_NS > now_ns)
            idmap_put(&kept, slot->key, process);
        else
            free(process);
    }
    idmap_free(&programs->processes, NULL);
    programs->processes = kept;
    programs->kept = kept.count;
}

/* One more than are shown, to know that there are others. */
static void add_name(struct notes *names, const char *name)
{
    if (names->lines.count <= NAMES_MAX)
        notes_add(names, "%s", *name ? name : "a program");
}

void preload_programs_hear(struct preload_programs *programs, const struct preload_news *news)
{
    uint64_t key = (uint64_t)news->author.pid_namespace << 32 | news->author.pid;
    programs->command = programs->command ?: key;
    if (news->kind == NEWS_LOADED_OWN_MALLOC)
        add_name(&programs->own_malloc, news->name);
    if (news->kind == NEWS_LOADED_GO)
        add_name(&programs->go, news->name);
    if (news->kind >= NEWS_LOADED && key == programs->command)
        programs->command_kind = news->kind;
    programs->other_loads += news->kind >= NEWS_LOADED && key != programs->command;

    if (programs->processes.count > 2 * programs->kept + PROCESSES_KEPT)
        forget_answered(programs, news->author.time_ns);
    if (programs->processes.count >= PROCESSES_MAX && !idmap_get(&programs->processes, key))
        return;
    struct process *process = idmap_ensure(&programs->processes, key, sizeof *process);
    if (news->kind != NEWS_EXEC) {
        process->answer_ns = MAX(process->answer_ns, news->author.time_ns);
    } else if (news->author.time_ns > process->exec_ns) {
        process->exec_ns = news->author.time_ns;
        memcpy(process->name, news->name, sizeof process->name);
    }
}

static void explain(const struct notes *names, const char *bytes, const char *reason,
                    struct notes *notes, char **first)
{
    if (!names->lines.count)
        return;
    struct text list = {0};
    for (size_t i = 0; i < names->lines.count; i++)
        text_printf(&list, "%s%s", i ? ", " : "", i < NAMES_MAX ? names->lines.items[i] : "...");
    char *sentence = xasprintf("Not seen: the %s by %s. %s", bytes, list.bytes, reason);
    notes_add(notes, "%s", sentence);
    *first = *first ?: xstrdup(sentence);
    free(sentence);
    text_free(&list);
}

char *preload_programs_explain(const struct preload_programs *programs, bool allocations,
                               const char *bytes, uint64_t settled_ns, struct notes *notes)
{
    struct notes unloaded = {0};
    idmap_each (slot, &programs->processes) {
        const struct process *process = slot->value;
        bool may_yet_load = process->exec_ns > settled_ns && kill((pid_t)slot->key, 0) == 0;
        if (is_unanswered(process) && !may_yet_load)
            add_name(&unloaded, process->name);
    }
    char *first = NULL;
    explain(&unloaded, bytes,
            "LD_PRELOAD has no effect on a program that is static (as most in Go are), is set-id, "
            "or starts with a cleared environment. cst also keeps out of one under `ulimit -v`.",
            notes, &first);
    explain(&programs->go, bytes, "Go goes round the C library; only its C code was seen.", notes,
            &first);
    if (allocations)
        explain(&programs->own_malloc, bytes,
                "An allocator that is linked into the executable goes round LD_PRELOAD.", notes,
                &first);
    notes_free(&unloaded);
    return first;
}

bool preload_programs_saw_only_launchers(const struct preload_programs *programs, bool allocations)
{
    return !programs->other_loads &&
           (is_unanswered(idmap_get(&programs->processes, programs->command)) ||
            programs->command_kind == NEWS_LOADED_GO ||
            (allocations && programs->command_kind == NEWS_LOADED_OWN_MALLOC));
}

void preload_programs_free(struct preload_programs *programs)
{
    idmap_free(&programs->processes, free);
    notes_free(&programs->own_malloc);
    notes_free(&programs->go);
    *programs = (struct preload_programs){0};
}
