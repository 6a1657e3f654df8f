/* The files that -o and --summary ask a profile to be written to. The extension picks the format.
 * All zeroes is a set with no files. */
#pragma once

#include "base/io/outfile.h"
#include "cli/options.h"
#include "profile/profile.h"

struct profile_file {
    struct outfile file;
    const struct profile_format *format;
    char *identity; /* the same for every spelling of its name */
    bool written;
};

struct profile_files {
    VECTOR(struct profile_file *) files;
};

/* Call before the run. `summary` may be NULL. */
int profile_files_open(struct profile_files *files, const struct string_list *names,
                       const char *summary, struct error *error);
/* Call before the run too: has the profile keep what these files need, such as times for a page. */
void profile_files_prepare(const struct profile_files *files, struct profile *profile);
/* Writes every file that it can, and reports the first that it cannot. */
int profile_files_write(struct profile_files *files, const struct profile *profile,
                        struct error *error);
void profile_files_close(struct profile_files *files);

bool profile_files_use_stdout(const struct profile_files *files);
bool profile_files_have_folded(const struct profile_files *files);
/* "Wrote a.folded, b.svg." */
void profile_files_print_names(const struct profile_files *files, FILE *stream);
