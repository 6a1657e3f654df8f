/* Starting a tool or a lab. launch.c looks for them on disk; portable/launch.c, which takes its
 * place in the single static executable, has the tools built in. */
#pragma once

enum {
    STATUS_USAGE = 2,
    STATUS_CANNOT_RUN = 125
};

/* In both, argv[0] is the word after "cst". They give an exit status, if they return at all. */
int launch_tool(const char *name, int argc, char **argv);
int launch_lab(int argc, char **argv); /* "lab" or "drill" */

/* What the help and --version should add about this build: whole lines, or "". */
const char *launch_limits(void);
