/* The frames of a stack table that symbols could improve, by build; and what is said of the rest.
 */
#pragma once

#include "base/notes.h"
#include "fleet/symbolize/build.h"
#include "stacks/content_id.h"

struct build_frames {
    const char *id, *path; /* the table's strings */
    VECTOR(frame_id) frames;
    bool pending; /* its symbols were still loading */
};

struct unnamed_frames {
    struct stack_table *table;
    VECTOR(struct build_frames) builds;
};

/* Those that have a build id, and no source line yet. */
struct unnamed_frames unnamed_frames_find(struct stack_table *table);
/* Gives every frame that is still unnamed its place for a name, adds the notes, and frees the list.
 */
void unnamed_frames_finish(struct unnamed_frames *frames, struct notes *notes);
