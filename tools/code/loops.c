#include "code/loops.h"

#include <sys/param.h>

#include "code/disassemble_effects.h"

enum {
    NONE = -1
};

struct indexes {
    VECTOR(int) list;
};

struct block {
    size_t first, last;
    struct indexes next, previous;
    size_t visited; /* how many of `next` the search has followed */
    bool reached;
    int finished;  /* its place in the search's postorder */
    int dominator; /* the nearest block that every way here leads through */
    int header;    /* of the innermost loop that holds it; for a header, of the loop around */
    bool is_header;
    int loop;
};

/* The last block is a root without instructions, which leads to every way in. */
struct graph {
    struct listing *listing;
    VECTOR(struct block) blocks;
    int *block_of; /* by instruction */
    struct indexes postorder;
};

static int index_at(const struct listing *listing, uint64_t address)
{
    const struct instruction *found = listing_instruction_holding(listing, address);
    return found ? (int)(found - listing->instructions.items) : NONE;
}

static bool jumps(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CONDITIONAL;
}

static bool is_padding(const struct instruction *instruction)
{
    return mnemonic_in(instruction->assembly, "nop* int3");
}

static bool falls_through(const struct listing *listing, size_t index)
{
    const struct instruction *at = &listing->instructions.items[index];
    return at->flow != FLOW_JUMP && at->flow != FLOW_RETURN &&
           index + 1 < listing->instructions.count && at[1].address == at->address + at->size;
}

static void split_blocks(struct graph *graph)
{
    struct listing *listing = graph->listing;
    struct instruction *all = listing->instructions.items;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        int target = jumps(&all[i]) ? index_at(listing, all[i].target) : NONE;
        if (target != NONE)
            all[target].begins_block = true;
        all[i].begins_block |= i == 0 || all[i].address == listing->entry || jumps(&all[i - 1]) ||
                               !falls_through(listing, i - 1);
    }
    for (size_t i = 0; i < listing->instructions.count; i++) {
        if (all[i].begins_block)
            vector_push(&graph->blocks, (struct block){.first = i});
        graph->block_of[i] = (int)graph->blocks.count - 1;
        vector_at(&graph->blocks, (size_t)graph->block_of[i])->last = i;
    }
    vector_push(&graph->blocks, (struct block){0});
    vector_each (block, &graph->blocks)
        block->dominator = block->header = block->loop = NONE;
}

static void connect(struct graph *graph, int from, int to)
{
    vector_push(&graph->blocks.items[from].next.list, to);
    vector_push(&graph->blocks.items[to].previous.list, from);
}

static bool is_all_padding(const struct graph *graph, const struct block *block)
{
    for (size_t i = block->first; i <= block->last; i++)
        if (!is_padding(&graph->listing->instructions.items[i]))
            return false;
    return true;
}

static void connect_blocks(struct graph *graph)
{
    const struct listing *listing = graph->listing;
    int root = (int)graph->blocks.count - 1, entry = index_at(listing, listing->entry);
    connect(graph, root, entry == NONE ? 0 : graph->block_of[entry]);
    for (int i = 0; i < root; i++) {
        const struct block *block = &graph->blocks.items[i];
        const struct instruction *last = &listing->instructions.items[block->last];
        int target = jumps(last) ? index_at(listing, last->target) : NONE;
        if (target != NONE)
            connect(graph, i, graph->block_of[target]);
    }
    for (int i = 0; i < root; i++) {
        const struct block *block = &graph->blocks.items[i];
        if (falls_through(listing, block->last) &&
            (block->previous.list.count || !is_all_padding(graph, block)))
            connect(graph, i, i + 1);
    }
}

/* Depth first, with a stack of its own: a function may have many thousands of blocks. */
static void search_from(struct graph *graph, int start)
{
    struct indexes path = {0};
    vector_push(&path.list, start);
    graph->blocks.items[start].reached = true;
    while (path.list.count) {
        int index = path.list.items[path.list.count - 1];
        struct block *block = &graph->blocks.items[index];
        if (block->visited == block->next.list.count) {
            block->finished = (int)graph->postorder.list.count;
            vector_push(&graph->postorder.list, index);
            path.list.count--;
            continue;
        }
        int next = block->next.list.items[block->visited++];
        if (!graph->blocks.items[next].reached)
            vector_push(&path.list, next);
        graph->blocks.items[next].reached = true;
    }
    vector_free(&path.list);
}

static void search_again(struct graph *graph)
{
    graph->postorder.list.count = 0;
    vector_each (block, &graph->blocks)
        block->reached = false, block->visited = 0;
    search_from(graph, (int)graph->blocks.count - 1);
}

static bool is_computed_jump(const struct graph *graph, const struct block *block)
{
    const struct instruction *last = &graph->listing->instructions.items[block->last];
    return last->flow == FLOW_JUMP && !last->target;
}

/* The reached computed jump before a block, or else the first after it. */
static int dispatcher_of(const struct graph *graph, int orphan)
{
    const struct block *blocks = graph->blocks.items;
    for (int i = orphan - 1; i >= 0; i--)
        if (blocks[i].reached && is_computed_jump(graph, &blocks[i]))
            return i;
    for (int i = orphan + 1; i + 1 < (int)graph->blocks.count; i++)
        if (blocks[i].reached && is_computed_jump(graph, &blocks[i]))
            return i;
    return NONE;
}

/* What nothing leads to is a case of a switch, or else the handler of an exception. A handler is
 * left out: as another way in, it would undo the loop that it returns to. */
static void adopt_orphans(struct graph *graph)
{
    bool any = false;
    search_again(graph);
    for (int i = 0; i + 1 < (int)graph->blocks.count; i++)
        any |= is_computed_jump(graph, &graph->blocks.items[i]);
    for (int i = 0; any && i + 1 < (int)graph->blocks.count; i++) {
        const struct block *block = &graph->blocks.items[i];
        int from = block->reached || is_all_padding(graph, block) ? NONE : dispatcher_of(graph, i);
        if (from != NONE) {
            connect(graph, from, i);
            search_from(graph, i);
        }
    }
    search_again(graph);
}

static int common_dominator(const struct block *blocks, int a, int b)
{
    while (a != b) {
        if (blocks[a].finished < blocks[b].finished)
            a = blocks[a].dominator;
        else
            b = blocks[b].dominator;
    }
    return a;
}

/* Cooper, Harvey and Kennedy's iteration. */
static void find_dominators(struct graph *graph)
{
    struct block *blocks = graph->blocks.items;
    int root = (int)graph->blocks.count - 1;
    blocks[root].dominator = root;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = graph->postorder.list.count - 1; i-- > 0;) {
            struct block *block = &blocks[graph->postorder.list.items[i]];
            int nearest = NONE;
            vector_each (from, &block->previous.list)
                if (blocks[*from].dominator != NONE)
                    nearest = nearest == NONE ? *from : common_dominator(blocks, nearest, *from);
            changed |= nearest != block->dominator;
            block->dominator = nearest;
        }
    }
}

/* Walks back from the edges that close the loop. Inner loops have been gathered before. */
static void gather_loop(struct block *blocks, int header)
{
    struct indexes work = {0};
    vector_each (from, &blocks[header].previous.list)
        if (blocks[*from].reached && blocks[*from].finished <= blocks[header].finished &&
            common_dominator(blocks, *from, header) == header)
            vector_push(&work.list, *from);
    blocks[header].is_header = work.list.count > 0;
    while (work.list.count) {
        int member = work.list.items[--work.list.count];
        while (blocks[member].header != NONE)
            member = blocks[member].header;
        if (member == header || !blocks[member].reached)
            continue;
        blocks[member].header = header;
        vector_each (from, &blocks[member].previous.list)
            vector_push(&work.list, *from);
    }
    vector_free(&work.list);
}

/* The number of a header's loop. Lists it, after those around it, if that has not been done. */
static int loop_of(struct graph *graph, int header)
{
    struct block *blocks = graph->blocks.items;
    struct listing *listing = graph->listing;
    while (header != NONE && blocks[header].loop == NONE) {
        struct block *outer = &blocks[header];
        while (outer->header != NONE && blocks[outer->header].loop == NONE)
            outer = &blocks[outer->header];
        struct loop loop = {outer->first, outer->first, outer->last, NO_LOOP, .depth = 1};
        if (outer->header != NONE) {
            loop.parent = blocks[outer->header].loop;
            loop.depth += listing->loops.items[loop.parent].depth;
        }
        outer->loop = (int)listing->loops.count;
        vector_push(&listing->loops, loop);
    }
    return header == NONE ? NO_LOOP : blocks[header].loop;
}

static void mark_instructions(struct graph *graph)
{
    struct listing *listing = graph->listing;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        struct instruction *instruction = &listing->instructions.items[i];
        const struct block *block = &graph->blocks.items[graph->block_of[i]];
        instruction->loop = loop_of(graph, block->is_header ? graph->block_of[i] : block->header);
        for (int at = instruction->loop; at != NO_LOOP; at = listing->loops.items[at].parent) {
            struct loop *loop = &listing->loops.items[at];
            loop->first = MIN(loop->first, i);
            loop->last = MAX(loop->last, i);
            amount_add(&loop->amount, instruction->amount);
        }
    }
}

void loops_find(struct listing *listing)
{
    if (!listing->instructions.count)
        return;
    struct graph graph = {listing, .block_of = xcalloc(listing->instructions.count, sizeof(int))};
    split_blocks(&graph);
    connect_blocks(&graph);
    adopt_orphans(&graph);
    find_dominators(&graph);
    vector_each (index, &graph.postorder.list)
        gather_loop(graph.blocks.items, *index);
    mark_instructions(&graph);
    vector_each (block, &graph.blocks) {
        vector_free(&block->next.list);
        vector_free(&block->previous.list);
    }
    vector_free(&graph.blocks);
    vector_free(&graph.postorder.list);
    free(graph.block_of);
}
