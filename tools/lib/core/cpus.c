#include "core/cpus.h"

#include <unistd.h>

#include "base/io/file.h"

enum {
    CPU_NUMBER_MAX = 1 << 16
};

bool cpu_list_parse(struct cpu_list *list, const char *text)
{
    while (*text) {
        char *end;
        long first = strtol(text, &end, 10), last = first;
        if (*end == '-')
            last = strtol(end + 1, &end, 10);
        if (end == text || first < 0 || last < first || last > CPU_NUMBER_MAX)
            return false;
        for (long cpu = first; cpu <= last; cpu++)
            vector_push(&list->ids, (int)cpu);
        text = end + (*end == ',');
    }
    return true;
}

const struct cpu_list *cpus_online(void)
{
    static struct cpu_list online;
    if (online.ids.count)
        return &online;
    char *text = file_read("/sys/devices/system/cpu/online");
    if (!text || !cpu_list_parse(&online, text) || !online.ids.count) {
        online.ids.count = 0;
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
            vector_push(&online.ids, cpu);
    }
    free(text);
    return &online;
}
