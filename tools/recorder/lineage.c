#include "recorder/lineage.h"

#include <errno.h>
#include <sys/param.h>
#include <time.h>

#include "core/decode.h"
#include "core/perf.h"

/* An id may be used again, and the rings are not read in time order. */
struct life {
    uint64_t first_began_ns, last_began_ns, last_ended_ns;
};

static void begin_life(struct lineage *lineage, pid_t tid, uint64_t time_ns)
{
    struct life *life = idmap_ensure(&lineage->threads, tid, sizeof *life);
    life->first_began_ns = MIN(life->first_began_ns ?: time_ns, time_ns);
    life->last_began_ns = MAX(life->last_began_ns, time_ns);
}

int lineage_open(struct lineage *lineage, struct source *source, const struct scope_list *scopes,
                 struct error *error)
{
    if (cpu_rings_open(&lineage->rings, source->side_ring_bytes, false, error) < 0)
        return -1;
    vector_each (ring, &lineage->rings.rings)
        recorder_watch_fd(source, ring->fd);
    lineage->layout = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = DECODE_BASE_FIELDS,
        .disabled = scopes->enable_on_exec,
        .enable_on_exec = scopes->enable_on_exec,
        .inherit = scopes->inherit,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    vector_each (scope, &scopes->scopes) {
        int fd = perf_open(&lineage->layout, scope->pid, scope->cpu, -1, scope->flags);
        if (fd < 0 && errno == ESRCH)
            continue;
        if (fd < 0)
            return perf_explain(&(struct event){.name = "perf_event"}, scope->pid, errno, error);
        vector_push(&lineage->opened.fds, fd);
        if (cpu_rings_connect(&lineage->rings, fd, scope->cpu, error) < 0)
            return -1;
        /* A held command is still running cst's code. It joins with its exec. */
        if (!scopes->enable_on_exec)
            begin_life(lineage, scope->pid, 1);
    }
    return 0;
}

static void take_record(struct lineage *lineage, const struct record *record)
{
    if (record->kind == RECORD_FORK || (record->kind == RECORD_COMM && record->comm.exec)) {
        begin_life(lineage, record->tid, record->time_ns);
    } else if (record->kind == RECORD_EXIT) {
        struct life *life = idmap_ensure(&lineage->threads, record->tid, sizeof *life);
        life->last_ended_ns = MAX(life->last_ended_ns, record->time_ns);
    }
}

void lineage_catch_up(struct lineage *lineage, struct notes *notes)
{
    vector_each (ring, &lineage->rings.rings) {
        ring_begin(&ring->ring);
        for (const struct perf_event_header *header; (header = ring_next(&ring->ring));) {
            struct record record;
            struct decoded_extras extras;
            if (record_decode(header, &lineage->layout, &record, &extras))
                take_record(lineage, &record);
        }
        if (ring_done(&ring->ring))
            notes_add(notes, "Threads began faster than cst could follow. The probe hits of some "
                             "may be missing.");
    }
}

bool lineage_has(const struct lineage *lineage, pid_t tid, uint64_t time_ns)
{
    const struct life *life = idmap_get(&lineage->threads, tid);
    return life && time_ns >= life->first_began_ns &&
           (life->last_began_ns > life->last_ended_ns || time_ns <= life->last_ended_ns);
}

void lineage_close(struct lineage *lineage)
{
    fd_list_close(&lineage->opened);
    cpu_rings_close(&lineage->rings);
    idmap_free(&lineage->threads, free);
}
