#include "trace/output/denial.h"

#include <linux/seccomp.h>
#include <string.h>
#include <unistd.h>

#include "base/process/own_command.h"
#include "base/process/proc.h"
#include "cli/report.h"
#include "core/perf.h"

/* The first that matches is given, if it can work here. */
static const struct alternative {
    const char *word, *command, *shows;
    bool needs_perf;
} alternatives[] = {
    {"sched_switch", "trace -e cst:switch", "each context switch; --stalls, the long waits", false},
    {"sched", "trace --stalls 10ms", "the long waits, with their stacks", false},
    {"sys", "trace --stalls 10ms", "the calls that block; `cst sample`, the busy ones", false},
    {"fault", "trace -e page-faults", "each fault in user mode", true},
    {"fault", "count -e page-faults", "how many there are", false},
    {"block", "trace --stalls 10ms", "the long waits for a disk, with their files", false},
    {"", "sample", "which functions use the CPU", false},
};

static void print_sudo(FILE *stream)
{
    char *command = own_command_line();
    fprintf(stream, "With privilege:  sudo %s\n", command);
    free(command);
}

void denial_advise(const char *asked, const struct target_spec *target, FILE *stream)
{
    /* A seccomp filter binds root too. */
    bool filtered =
        !perf_user_allowed() && proc_status_number(getpid(), "Seccomp:") == SECCOMP_MODE_FILTER;
    if (geteuid() != 0 && !filtered && target->source != SOURCE_FALLBACK)
        print_sudo(stream);
    const struct alternative *other = alternatives;
    while (!strstr(asked, other->word) || (other->needs_perf && !target_uses_perf(target)))
        other++;
    char *where = report_target_arguments(target);
    fprintf(stream, "Without it:      cst %s %s\n                 shows %s.\n", other->command,
            where, other->shows);
    free(where);
}
