/* How a tool speaks: where its results go, how it shows its notes, and how it fails.
 * Only tools include this; libraries return errors and add notes. */
#pragma once

#include <stdio.h>

#include "base/notes.h"
#include "base/text.h"
#include "recorder/recorder.h"

enum {
    EXIT_USAGE = 2,
    EXIT_CST_FAILED = 125,
    EXIT_COMMAND_NOT_RUN = 126,
    EXIT_COMMAND_NOT_FOUND = 127,
};

/* Sets the name that messages begin with: "count" gives "cst count: ". */
void report_set_tool(const char *name);
const char *report_tool(void);

/* Prints the error to stderr, and returns the exit status that its kind calls for. */
int report_error(const struct error *error);
/* Prints a usage error and exits. */
PRINTF_LIKE(1) _Noreturn void report_usage(const char *format, ...);
/* One line for each note. */
void report_notes(const struct notes *notes, FILE *stream);
/* Prints untrusted text so that it cannot steer a terminal. */
void report_print_safely(const char *string, FILE *stream);
/* The width of UTF-8 text, at one column for each character. */
size_t report_columns(const char *string);

/* Where results go without -o: stderr when a command owns stdout, else stdout. */
int report_default_fd(const struct target_spec *target);
/* Call before the files are committed. A run that failed or measured nothing is to delete no
 * earlier result (outfile_keep_backups). */
void report_judge_run(const struct run *run, bool measured);

/* A command's arguments may be secret. These two are for the terminal and for recordings.
 * "sleep 1" or "process 4107", as printable text. The caller frees it. */
char *report_target_name(const struct target_spec *target);
/* "-- sleep 1" or "-p 4107", to be pasted into a shell. The caller frees it. */
char *report_target_arguments(const struct target_spec *target);

/* These are for every other file, and for JSON. The text of --title, or else "sleep" or "process
 * 4107". The caller frees it. */
char *report_shared_title(const struct target_spec *target);
/* "-- COMMAND", with that placeholder, or "-p 4107". The caller frees it. */
char *report_shared_arguments(const struct target_spec *target);
void report_set_title(const char *title);
/* The text of --title, made printable, or NULL. */
const char *report_given_title(void);
