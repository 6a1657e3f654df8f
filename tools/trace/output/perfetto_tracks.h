/* The tracks of each thread, and how one event is written. Only perfetto*.c include this.
 *
 * Slices on a track must nest. A span may begin in one time slice and end in another, so each
 * sort of slice has a track of its own. The format has one track to a thread id, so all but the
 * first get an id that no thread can have.
 */
#pragma once

#include "trace/output/perfetto.h"

enum track {
    TRACK_STATES,
    TRACK_STALLS,
    TRACK_REQUESTS,
    TRACK_SPANS,
    TRACK_CALLS,
    TRACK_COUNT
};

struct open_slice {
    uint64_t start_ns;
    char *name; /* NULL if none is open */
};

struct perfetto_thread {
    int32_t pid, tid;
    char comm[COMM_SIZE];
    unsigned named_tracks; /* a bit for each */

    bool switched;             /* a switch or a wait of it has been seen */
    uint64_t running_since_ns; /* 0: it is not known to be running */
    int32_t cpu;
    struct blocker waker; /* by the latest traced sched_waking; tid is 0 for an interrupt */

    struct open_slice request;
    VECTOR(struct open_slice) spans;
};

struct perfetto_thread *perfetto_thread(struct perfetto *perfetto, int32_t pid, int32_t tid);
/* Names a thread's tracks again, if its name has changed. */
void perfetto_rename(struct perfetto *perfetto, struct perfetto_thread *thread, const char *comm);

/* Each begins an event and returns its text, which ends in `"args":`. Add an object, and then call
 * perfetto_close. An instant with no thread goes across the whole trace. */
struct text *perfetto_slice(struct perfetto *perfetto, struct perfetto_thread *thread,
                            enum track track, const char *name, uint64_t start_ns, uint64_t end_ns);
struct text *perfetto_instant(struct perfetto *perfetto, struct perfetto_thread *thread,
                              enum track track, const char *name, uint64_t time_ns);
void perfetto_close(struct perfetto *perfetto);
/* As perfetto_close, with an arrow from that slice to what `to` is doing at `time_ns`. */
void perfetto_close_with_arrow(struct perfetto *perfetto, const struct perfetto_thread *from,
                               const struct perfetto_thread *to, uint64_t time_ns);

/* Of perfetto_states.c. */
void perfetto_end_running(struct perfetto *perfetto, struct perfetto_thread *thread,
                          uint64_t end_ns);
void perfetto_note_waking(struct perfetto *perfetto, const struct timeline_entry *entry);
/* Of perfetto.c: writes what is open, and releases the thread, which is no longer in the map. */
void perfetto_end_thread(struct perfetto *perfetto, struct perfetto_thread *thread,
                         uint64_t end_ns);
