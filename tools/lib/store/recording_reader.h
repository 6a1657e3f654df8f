/* Reads a recording, from any machine. It needs none of the recorded programs, and writes nothing.
 *
 * Nothing in the file is trusted: a reference to a stack or thread that is not there is an error.
 * A frame that has no name gets "module+0xOFFSET". */
#pragma once

#include "base/notes.h"
#include "store/recording.h"

/* Strings live as long as it does. */
struct recording {
    struct stored_run run;
    VECTOR(struct stream) streams;
    VECTOR(struct stored_thread) threads; /* by id; the first is a blank */
    VECTOR(struct stored_count) counts;
    VECTOR(struct stored_gap) gaps;
    struct notes notes; /* with one more if the recording is not complete */
    struct recording_file *file;
};

/* Whether a file that begins with these bytes is an SQLite database. */
bool recording_has_magic(const void *bytes, size_t size);
/* Adds its stacks and labels to `table`, which several recordings may share. That is most of the
 * work. With NULL it is left out, and no row that has a stack can be read. */
struct recording *recording_open(const char *path, struct stack_table *table, struct error *error);
void recording_close(struct recording *recording);
/* NULL if that was not measured. */
const struct stream *recording_stream(const struct recording *recording, const char *name);

/* Each calls `visit` for every row, in the order of writing: samples and events by their time, and
 * each thread's waits and intervals likewise. What a row points to is valid during the call. */
int recording_each_sample(struct recording *recording, uint32_t stream,
                          void (*visit)(const struct stored_sample *, void *), void *context,
                          struct error *error);
int recording_each_wait(struct recording *recording,
                        void (*visit)(const struct stored_wait *, void *), void *context,
                        struct error *error);
int recording_each_wait_sum(struct recording *recording,
                            void (*visit)(const struct stored_wait_sum *, void *), void *context,
                            struct error *error);
int recording_each_interval(struct recording *recording,
                            void (*visit)(const struct stored_interval *, void *), void *context,
                            struct error *error);
int recording_each_event(struct recording *recording,
                         void (*visit)(const struct stored_event *, void *), void *context,
                         struct error *error);
