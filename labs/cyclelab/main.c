/* cyclelab: workloads that record what they really did, so that a tool can be checked on them. */
#include <stdio.h>
#include <string.h>

#include "platform.h"
#include "run.h"

static const struct subcommand {
    const char *name;
    int (*main)(char **argv);
    const char *about;
} subcommands[] = {
    {"compute", compute_main, "one hot loop of arithmetic"},
    {"service", service_main, "a request server with a hot function and a rare long stall"},
    {"experiment", experiment_main, "short requests whose costs differ by experiment and slice"},
    {"kernel", kernel_main, "a loop that is slow for one known reason, or its fix"},
    {NULL, NULL, NULL},
};

static void print_help(FILE *stream)
{
    fputs("Usage: cyclelab WORKLOAD [OPTION]...\n\n"
          "Runs a workload and prints, as JSON, what it really did.\n\nWorkloads:\n",
          stream);
    for (const struct subcommand *each = subcommands; each->name; each++)
        fprintf(stream, "  %-10s %s\n", each->name, each->about);
    fputs("\n`cyclelab WORKLOAD --help` lists a workload's options.\n", stream);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return 2;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return 0;
    }
    for (const struct subcommand *each = subcommands; each->name; each++) {
        if (strcmp(argv[1], each->name) == 0) {
            platform_allow_tracers();
            run_catch_signals();
            return each->main(argv + 1);
        }
    }
    fprintf(stderr, "cyclelab: no workload '%s'. `cyclelab --help` lists them.\n", argv[1]);
    return 2;
}
