/* A cache of the NSpid lines of /proc. */
#include "recorder/marks/translator.h"

#include "base/clock.h"
#include "base/process/proc.h"
#include "recorder/marks/log.h"

enum {
    SEARCHES_PER_ROUND = 4
};

/* Ids get reused, so an answer is checked again after a second and forgotten after a minute. */
#define TRUST_NS NS_PER_S
#define KEEP_NS (60 * NS_PER_S)

struct known_thread {
    struct outer_id outer; /* zeroes if a search did not find it */
    uint64_t checked_ns;
};

static uint64_t key_of(uint32_t pid_namespace, uint32_t inner_tid)
{
    return (uint64_t)pid_namespace << 32 | inner_tid;
}

void translator_init(struct translator *translator)
{
    *translator = (struct translator){.own_namespace = pid_namespace_of(0)};
}

void translator_free(struct translator *translator)
{
    idmap_free(&translator->threads, free);
}

static void forget_old_threads(struct translator *translator)
{
    struct idmap kept = {0};
    idmap_each (slot, &translator->threads) {
        struct known_thread *thread = slot->value;
        if (translator->now_ns - thread->checked_ns < KEEP_NS)
            idmap_put(&kept, slot->key, thread);
        else
            free(thread);
    }
    idmap_free(&translator->threads, NULL);
    translator->threads = kept;
}

void translator_begin_round(struct translator *translator, uint64_t now_ns)
{
    if (now_ns / KEEP_NS != translator->now_ns / KEEP_NS)
        forget_old_threads(translator);
    translator->now_ns = now_ns;
    translator->searches_left = SEARCHES_PER_ROUND;
}

static struct known_thread *remember(struct translator *translator, uint64_t key)
{
    struct known_thread *thread = idmap_ensure(&translator->threads, key, sizeof *thread);
    thread->checked_ns = translator->now_ns;
    return thread;
}

static void search_namespace(struct translator *translator, uint32_t pid_namespace)
{
    struct proc_numbers processes = proc_list("/proc");
    vector_each (pid, &processes.numbers) {
        if (pid_namespace_of(*pid) != pid_namespace)
            continue;
        struct proc_numbers threads = proc_list("/proc/%d/task", *pid);
        vector_each (tid, &threads.numbers) {
            uint32_t inner = (uint32_t)proc_inner_tid(*pid, *tid);
            if (inner)
                remember(translator, key_of(pid_namespace, inner))->outer =
                    (struct outer_id){*pid, *tid};
        }
        vector_free(&threads.numbers);
    }
    vector_free(&processes.numbers);
}

bool translator_find(struct translator *translator, uint32_t pid_namespace, uint32_t inner_tid,
                     struct outer_id *outer)
{
    uint64_t key = key_of(pid_namespace, inner_tid);
    struct known_thread *thread = idmap_get(&translator->threads, key);
    bool fresh = thread && translator->now_ns - thread->checked_ns < TRUST_NS;
    if (!fresh && translator->searches_left) {
        translator->searches_left--;
        search_namespace(translator, pid_namespace);
        thread = remember(translator, key);
    }
    if (thread)
        *outer = thread->outer;
    return thread && thread->outer.tid;
}
