#include "annotate/listing/loops.h"

#include <sys/param.h>

/* A function's control-flow graph, after a depth-first search from its entry.
 *
 * In a threaded interpreter every case can jump to every other, which the search would take for
 * hundreds of loops, one inside the other. So, as in a compiler, the jumps that share a table all
 * lead to one block without instructions, the dispatch, and that leads to the cases. */

enum {
    NO_BLOCK = -1
};

struct indexes {
    VECTOR(int) list;
};

struct block {
    size_t first, last;
    const struct jump_table *dispatch; /* if it is one */
    bool is_unsure;                    /* it can come to a jump whose targets are unknown */
    struct indexes next, previous;
    size_t visited; /* how many of `next` the search has followed */
    bool reached;
    int entered, left; /* when the search came and went: what it found meanwhile lies below */
    int header;        /* of the innermost loop that holds it; for a header, of the loop around */
    bool is_header;
    int loop;
};

struct flow_graph {
    struct listing *listing;
    VECTOR(struct block) blocks;
    int *block_of;   /* by instruction */
    int code_blocks; /* the dispatches come after these */
    struct indexes postorder;
    int clock;
};

static bool jumps(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CONDITIONAL;
}

static int add_block(struct flow_graph *graph, struct block block)
{
    block.header = block.loop = NO_BLOCK;
    vector_push(&graph->blocks, block);
    return (int)graph->blocks.count - 1;
}

static void split_blocks(struct flow_graph *graph)
{
    struct listing *listing = graph->listing;
    struct instruction *all = listing->instructions.items;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        ptrdiff_t target = listing_jump_target(listing, &all[i]);
        if (target >= 0)
            all[target].begins_block = true;
        all[i].begins_block |= i == 0 || all[i].address == listing->entry || jumps(&all[i - 1]) ||
                               !listing_falls_through(listing, i - 1);
    }
    vector_each (table, &listing->jump_tables)
        vector_each (target, &(*table)->targets)
            all[*target].begins_block = true;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        if (all[i].begins_block)
            add_block(graph, (struct block){.first = i});
        graph->block_of[i] = (int)graph->blocks.count - 1;
        vector_at(&graph->blocks, (size_t)graph->block_of[i])->last = i;
    }
    graph->code_blocks = (int)graph->blocks.count;
}

static void connect(struct flow_graph *graph, int from, int to)
{
    vector_push(&graph->blocks.items[from].next.list, to);
    vector_push(&graph->blocks.items[to].previous.list, from);
}

static bool is_all_padding(const struct flow_graph *graph, const struct block *block)
{
    for (size_t i = block->first; i <= block->last; i++)
        if (!instruction_is_padding(&graph->listing->instructions.items[i]))
            return false;
    return true;
}

static void connect_table(struct flow_graph *graph, const struct jump_table *table)
{
    const struct instruction *all = graph->listing->instructions.items;
    bool is_shared = table->jump_count > 1;
    int from = is_shared ? add_block(graph, (struct block){.dispatch = table}) : NO_BLOCK;
    for (int i = 0; i < graph->code_blocks; i++) {
        if (all[graph->blocks.items[i].last].table != table)
            continue;
        if (is_shared)
            connect(graph, i, from);
        else
            from = i;
    }
    vector_each (target, &table->targets)
        connect(graph, from, graph->block_of[*target]);
}

static void connect_blocks(struct flow_graph *graph)
{
    const struct listing *listing = graph->listing;
    for (int i = 0; i < graph->code_blocks; i++) {
        const struct instruction *last = &listing->instructions.items[graph->blocks.items[i].last];
        ptrdiff_t target = listing_jump_target(listing, last);
        if (target >= 0)
            connect(graph, i, graph->block_of[target]);
    }
    vector_each (table, &listing->jump_tables)
        connect_table(graph, *table);
    for (int i = 0; i < graph->code_blocks; i++) {
        const struct block *block = &graph->blocks.items[i];
        if (listing_falls_through(listing, block->last) &&
            (block->previous.list.count || !is_all_padding(graph, block)))
            connect(graph, i, i + 1);
    }
}

/* A jump whose targets are unknown may close a loop around any code that leads to it, or add to a
 * loop there. No loop is claimed in that code. */
static void mark_unsure(struct flow_graph *graph)
{
    struct block *blocks = graph->blocks.items;
    struct indexes work = {0};
    for (int i = 0; i < graph->code_blocks; i++)
        if (graph->listing->instructions.items[blocks[i].last].has_unknown_targets)
            vector_push(&work.list, i);
    while (work.list.count) {
        struct block *block = &blocks[work.list.items[--work.list.count]];
        for (size_t i = 0; !block->is_unsure && i < block->previous.list.count; i++)
            vector_push(&work.list, block->previous.list.items[i]);
        block->is_unsure = true;
    }
    vector_free(&work.list);
}

/* Depth first, with a stack of its own: a function may have many thousands of blocks. */
static void search_from(struct flow_graph *graph, int start)
{
    struct indexes path = {0};
    vector_push(&path.list, start);
    graph->blocks.items[start].reached = true;
    while (path.list.count) {
        int index = path.list.items[path.list.count - 1];
        struct block *block = &graph->blocks.items[index];
        if (block->visited == block->next.list.count) {
            block->entered = block->visited ? block->entered : graph->clock;
            block->left = graph->clock++;
            vector_push(&graph->postorder.list, index);
            path.list.count--;
            continue;
        }
        if (!block->visited)
            block->entered = graph->clock++;
        int next = block->next.list.items[block->visited++];
        if (!graph->blocks.items[next].reached)
            vector_push(&path.list, next);
        graph->blocks.items[next].reached = true;
    }
    vector_free(&path.list);
}

/* What the entry does not lead to is searched too: the handler of an exception, for one. */
static void search_all(struct flow_graph *graph)
{
    ptrdiff_t entry = listing_index_at(graph->listing, graph->listing->entry);
    search_from(graph, entry < 0 ? 0 : graph->block_of[entry]);
    for (int i = 0; i < (int)graph->blocks.count; i++)
        if (!graph->blocks.items[i].reached)
            search_from(graph, i);
}

/* Also sets `begins_block` in the instructions, of which there must be some. */
static void flow_graph_make(struct flow_graph *graph, struct listing *listing)
{
    *graph =
        (struct flow_graph){listing, .block_of = xcalloc(listing->instructions.count, sizeof(int))};
    split_blocks(graph);
    connect_blocks(graph);
    mark_unsure(graph);
    search_all(graph);
}

static void flow_graph_free(struct flow_graph *graph)
{
    vector_each (block, &graph->blocks) {
        vector_free(&block->next.list);
        vector_free(&block->previous.list);
    }
    vector_free(&graph->blocks);
    vector_free(&graph->postorder.list);
    free(graph->block_of);
}

/* Marks the listing's blocks and loops. */

static bool lies_below(const struct block *block, const struct block *top)
{
    return top->entered <= block->entered && block->left <= top->left;
}

/* Walks back from the edges that close the loop. Inner loops have been gathered before. */
static void gather_loop(struct block *blocks, int header)
{
    struct indexes work = {0};
    vector_each (from, &blocks[header].previous.list)
        if (lies_below(&blocks[*from], &blocks[header]))
            vector_push(&work.list, *from);
    blocks[header].is_header = work.list.count > 0;
    while (work.list.count) {
        int member = work.list.items[--work.list.count];
        while (blocks[member].header != NO_BLOCK)
            member = blocks[member].header;
        if (!lies_below(&blocks[member], &blocks[header])) {
            /* A side entrance. To the loops around, it is one more way to this header. */
            vector_push(&blocks[header].previous.list, member);
        } else if (member != header) {
            blocks[member].header = header;
            vector_each (from, &blocks[member].previous.list)
                vector_push(&work.list, *from);
        }
    }
    vector_free(&work.list);
}

static bool is_inside(const struct block *blocks, int block, int header)
{
    while (block != NO_BLOCK && block != header)
        block = blocks[block].header;
    return block == header;
}

/* A dispatch has no instruction, so one of the cases that return to it stands for it. */
static const struct block *hottest_case(const struct flow_graph *graph,
                                        const struct block *dispatch)
{
    const struct block *blocks = graph->blocks.items, *best = NULL;
    uint64_t most = 0;
    vector_each (next, &dispatch->next.list) {
        const struct block *one = &blocks[*next];
        if (!is_inside(blocks, *next, (int)(dispatch - blocks)))
            continue;
        uint64_t rank = !one->is_header; /* that of an inner loop has a use already */
        for (size_t i = one->first; rank && i <= one->last; i++)
            rank += graph->listing->instructions.items[i].amount.samples;
        if (!best || rank > most)
            best = one, most = rank;
    }
    return best ?: &blocks[dispatch->next.list.items[0]];
}

/* The number of a header's loop. Lists it, after those around it, if that has not been done. */
static int loop_of(struct flow_graph *graph, int header)
{
    struct block *blocks = graph->blocks.items;
    struct listing *listing = graph->listing;
    while (header != NO_BLOCK && blocks[header].loop == NO_BLOCK) {
        struct block *outer = &blocks[header];
        while (outer->header != NO_BLOCK && blocks[outer->header].loop == NO_BLOCK)
            outer = &blocks[outer->header];
        const struct block *top = outer->dispatch ? hottest_case(graph, outer) : outer;
        struct loop loop = {top->first, top->first, top->last,
                            NO_LOOP,    .depth = 1, .dispatch = outer->dispatch};
        if (outer->header != NO_BLOCK) {
            loop.parent = blocks[outer->header].loop;
            loop.depth += listing->loops.items[loop.parent].depth;
        }
        outer->loop = (int)listing->loops.count;
        vector_push(&listing->loops, loop);
    }
    return header == NO_BLOCK ? NO_LOOP : blocks[header].loop;
}

static void mark_instructions(struct flow_graph *graph)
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
    struct flow_graph graph;
    flow_graph_make(&graph, listing);
    vector_each (index, &graph.postorder.list)
        if (!graph.blocks.items[*index].is_unsure)
            gather_loop(graph.blocks.items, *index);
    mark_instructions(&graph);
    flow_graph_free(&graph);
}
