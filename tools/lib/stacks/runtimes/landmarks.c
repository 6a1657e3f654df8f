#include "stacks/runtimes/landmarks.h"

#include <sys/param.h>

#include "base/search.h"
#include "core/uprobes/code.h"

/* A waypoint is a landmark, of one of those kinds, or an instruction of one of these. */
enum {
    POINT_BRANCH = LANDMARK_SLOW_PATH + 1,
    POINT_FAULT,
    POINT_JUMP,
    POINT_RETURN,
    POINT_STOP, /* where it leads is not known */
};

enum {
    HALT = 0xf4,
    STEPS_MAX = 512
};

static bool is_landmark(const struct waypoint *point)
{
    return point->kind < POINT_BRANCH;
}

static bool has_target(const struct waypoint *point)
{
    return point->kind == POINT_BRANCH || point->kind == POINT_JUMP;
}

static bool goes_on(const struct waypoint *point)
{
    return point->kind != LANDMARK_TRAP && point->kind < POINT_JUMP;
}

/* The index of the first waypoint that code at `offset` runs into. */
static size_t index_from(const struct code_map *map, uint32_t offset)
{
    return vector_count_below(&map->points, offset, offset);
}

/* Reading. */

static void add_instructions(struct code_map *map, const struct machine_code *code)
{
    for (uint32_t at = 0; at < code->size;) {
        struct probe_instruction next = probe_code_decode(code->bytes + at, code->size - at);
        uint64_t target = at + (uint64_t)next.distance;
        struct waypoint point = {at, (uint32_t)target, POINT_STOP, (uint8_t)next.size};
        if (next.flow == PROBE_FLOW_RETURN)
            point.kind = POINT_RETURN;
        else if (next.flow == PROBE_FLOW_JUMP && target < code->size)
            point.kind = POINT_JUMP;
        else if (next.flow == PROBE_FLOW_BRANCH)
            point.kind = POINT_BRANCH;
        if (!next.size || next.flow != PROBE_FLOW_NEXT || code->bytes[at] == HALT)
            vector_push(&map->points, point);
        at += (uint32_t)MAX(next.size, 1);
    }
}

static int by_offset(const void *left, const void *right)
{
    const struct waypoint *a = left, *b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->kind, b->kind);
}

/* The landmark whose check this branch is, or NULL. */
static const struct waypoint *checked_by(const struct code_map *map, const struct waypoint *branch)
{
    const struct waypoint *end = map->points.items + map->points.count;
    const struct waypoint *first = map->points.items + index_from(map, branch->value);
    if (first == end)
        return NULL;
    bool comes_back = first->kind == LANDMARK_SLOW_PATH && first + 1 < end &&
                      first[1].kind == POINT_JUMP &&
                      first[1].value == branch->offset + branch->size;
    return first->kind == LANDMARK_TRAP || comes_back ? first : NULL;
}

void code_map_read(struct code_map *map, struct machine_code *code)
{
    struct code_map all = {0};
    add_instructions(&all, code);
    vector_each (mark, &code->landmarks)
        vector_push(&all.points, (struct waypoint){mark->offset, mark->id, mark->kind, 0});
    vector_each (branch, &code->branches)
        vector_push(&all.points, (struct waypoint){branch->offset, branch->target, POINT_FAULT, 0});
    vector_sort(&all.points, by_offset);
    vector_each (point, &all.points) {
        bool branches = point->kind == POINT_BRANCH || point->kind == POINT_FAULT;
        const struct waypoint *mark = branches ? checked_by(&all, point) : NULL;
        if (mark)
            vector_push(&map->points,
                        (struct waypoint){point->offset, mark->value, LANDMARK_PLAIN, 0});
        else if (point->kind != POINT_FAULT)
            vector_push(&map->points, *point);
    }
    vector_free(&all.points);
    vector_free(&code->landmarks);
    vector_free(&code->branches);
}

/* Searching. Each search is breadth first, over the straight code that ends at each waypoint. */

struct step {
    size_t index;             /* of that waypoint */
    uint32_t offset;          /* where the path enters that code */
    uint32_t distance_bytes;  /* from the sample to there */
    uint32_t lowest, highest; /* the offsets that the path has reached */
};

struct search {
    uint32_t floor; /* a path that has been below this offset may visit a waypoint again */
    size_t count;
    struct step steps[STEPS_MAX];
};

static void add_step(struct search *search, struct step step)
{
    for (const struct step *old = search->steps; old < search->steps + search->count; old++)
        if (old->index == step.index &&
            (old->lowest < search->floor) == (step.lowest < search->floor))
            return;
    if (search->count < STEPS_MAX)
        search->steps[search->count++] = step;
}

static void add_neighbour(struct neighbours *list, uint32_t id, uint32_t distance_bytes)
{
    size_t at = MIN(list->count, NEIGHBOURS_MAX - 1);
    if (list->count == NEIGHBOURS_MAX && list->items[at].distance_bytes <= distance_bytes)
        return;
    for (; at && list->items[at - 1].distance_bytes > distance_bytes; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = (struct neighbour){id, distance_bytes};
    list->count = MIN(list->count + 1, NEIGHBOURS_MAX);
}

static void search_backwards(const struct code_map *map, uint32_t offset, struct neighbours *found)
{
    struct search search = {0};
    add_step(&search, (struct step){.index = index_from(map, offset), .offset = offset});
    for (const struct step *step = search.steps; step < search.steps + search.count; step++) {
        const struct waypoint *last = step->index ? &map->points.items[step->index - 1] : NULL;
        uint32_t start = last ? last->offset + 1 : 0, reach = step->distance_bytes + step->offset;
        if (!last)
            add_neighbour(found, LANDMARK_EDGE, reach);
        else if (goes_on(last) && is_landmark(last))
            add_neighbour(found, last->value, reach - last->offset);
        else if (goes_on(last))
            add_step(&search,
                     (struct step){step->index - 1, last->offset, reach - last->offset, 0, 0});
        vector_each (point, &map->points)
            if (has_target(point) && point->value >= start && point->value <= step->offset)
                add_step(&search, (struct step){(size_t)(point - map->points.items), point->offset,
                                                reach - point->value, 0, 0});
    }
}

/* Stops at the landmarks and lists them, unless `found` is NULL. Returns the first path that comes
 * back to `offset` after it has been below `floor`, or all zeroes. */
static struct step search_forwards(const struct code_map *map, uint32_t offset, uint32_t floor,
                                   struct neighbours *found)
{
    struct search search = {.floor = floor};
    struct step loop = {0};
    size_t home = index_from(map, offset);
    add_step(&search, (struct step){home, offset, 0, offset, offset});
    for (const struct step *step = search.steps; step < search.steps + search.count; step++) {
        if (step->index == map->points.count)
            continue;
        const struct waypoint *point = &map->points.items[step->index];
        uint32_t distance = step->distance_bytes + point->offset - step->offset;
        if (found && (is_landmark(point) || point->kind == POINT_RETURN)) {
            add_neighbour(found, is_landmark(point) ? point->value : LANDMARK_EDGE, distance);
            continue;
        }
        for (int jumps = !goes_on(point); jumps <= has_target(point); jumps++) {
            uint32_t to = jumps ? point->value : point->offset;
            struct step next = {jumps ? index_from(map, to) : step->index + 1, to, distance,
                                MIN(step->lowest, to), MAX(step->highest, point->offset)};
            if (next.index == home && to <= offset && next.lowest < floor && !loop.highest)
                loop = next;
            add_step(&search, next);
        }
    }
    return loop;
}

static bool has_inner_loop(const struct code_map *map, const struct step *loop)
{
    for (size_t i = index_from(map, loop->lowest); i < index_from(map, loop->highest); i++) {
        const struct waypoint *point = &map->points.items[i];
        if (has_target(point) && point->value > loop->lowest && point->value <= point->offset)
            return true;
    }
    return false;
}

uint32_t code_map_landmark_at(const struct code_map *map, uint32_t offset)
{
    size_t index = index_from(map, offset);
    const struct waypoint *point = index < map->points.count ? &map->points.items[index] : NULL;
    return point && point->offset == offset && is_landmark(point) ? point->value : LANDMARK_EDGE;
}

struct surroundings code_map_around(const struct code_map *map, uint32_t offset)
{
    struct surroundings around = {0};
    search_backwards(map, offset, &around.before);
    struct step loop = search_forwards(map, offset, UINT32_MAX, &around.after);
    around.in_silent_loop = loop.highest != 0;
    around.in_inner_loop = around.in_silent_loop && !has_inner_loop(map, &loop) &&
                           search_forwards(map, offset, loop.lowest, NULL).highest != 0;
    return around;
}
