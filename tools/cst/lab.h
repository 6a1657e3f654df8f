/* `cst lab`. Lab N is the script labN.py in a directory whose name starts with N and a dash. */
#pragma once

/* Lists the labs under `labs`, or becomes the one that argv[1] names. Gives an exit status. */
int lab_command(const char *labs, int argc, char **argv);

/* `cst drill`: becomes drill.py under `labs`, with the arguments from argv[1] on. */
int drill_command(const char *labs, char **argv);
