/* A pprof file that is being read: the parts of pprof_read. */
#pragma once

#include "base/idmap.h"
#include "generated/pprof.pb-c.h"
#include "profile/formats/read_limits.h"
#include "profile/profile.h"

struct pprof_file {
    const Pprof__Profile *root;
    struct profile *profile;
    struct profile_list *all; /* for pprof_read_all, else NULL */
    struct read_limits limits;
    VECTOR(string_id) strings; /* by the file's index; 0 until first needed */
    struct idmap frames;       /* a location's id to its item of `frame_ids` */
    frame_id *frame_ids;
    size_t weight_index;   /* into each sample's values */
    ptrdiff_t count_index; /* likewise, or -1 */
    uint64_t scale;        /* the weight for a value of 1 */
    size_t calls;          /* read so far */
    const char *damage;    /* the first reference to something that is not there */
};

/* A string of the file in the profile's table. A bad index gives "" and sets `damage`. */
string_id pprof_string_id(struct pprof_file *file, int64_t index);
const char *pprof_string(struct pprof_file *file, int64_t index);

/* Picks the sample type, and describes the profile by it. */
int pprof_choose_type(struct pprof_file *file, const char *metric, struct notes *notes,
                      struct error *error);
/* Describes the profile by that sample type. */
void pprof_use_type(struct pprof_file *file, size_t index);
/* NULL if the file has no such location. */
const frame_id *pprof_frame(const struct pprof_file *file, uint64_t location_id);
/* Fills `frames`. */
void pprof_read_locations(struct pprof_file *file, struct notes *notes);
