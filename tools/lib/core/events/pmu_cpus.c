/* Which CPUs a PMU belongs to. That of a core lists its `cpus`. One that serves a whole socket has
 * a `cpumask`, with one CPU of each socket to read it on. */
#include "core/cpus.h"
#include "core/events/pmu.h"

struct question {
    uint32_t type;
    int cpu;
    bool found, has_cpu;
};

static void answer(UNUSED const char *name, uint32_t type, const char *list, void *context)
{
    struct question *question = context;
    if (type != question->type)
        return;
    question->found = true;
    struct cpu_list cpus = {0};
    cpu_list_parse(&cpus, list);
    vector_each (cpu, &cpus.ids)
        question->has_cpu |= *cpu == question->cpu;
    vector_free(&cpus.ids);
}

static struct question ask(const char *file, uint32_t type, int cpu)
{
    struct question question = {.type = type, .cpu = cpu};
    if (type >= PERF_TYPE_MAX)
        pmu_each_with(file, answer, &question);
    return question;
}

bool pmu_is_core(uint32_t type)
{
    return type == PERF_TYPE_RAW || ask("cpus", type, 0).found;
}

bool pmu_is_machine_wide(uint32_t type)
{
    return ask("cpumask", type, 0).found;
}

bool pmu_reads_on(uint32_t type, int cpu)
{
    struct question mask = ask("cpumask", type, cpu);
    return !mask.found || mask.has_cpu;
}
