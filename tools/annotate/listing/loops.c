#include "annotate/listing/loops.h"

#include <sys/param.h>

#include "annotate/listing/loops_graph.h"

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

/* The number of a header's loop. Lists it, after those around it, if that has not been done. */
static int loop_of(struct flow_graph *graph, int header)
{
    struct block *blocks = graph->blocks.items;
    struct listing *listing = graph->listing;
    while (header != NO_BLOCK && blocks[header].loop == NO_BLOCK) {
        struct block *outer = &blocks[header];
        while (outer->header != NO_BLOCK && blocks[outer->header].loop == NO_BLOCK)
            outer = &blocks[outer->header];
        struct loop loop = {outer->first, outer->first, outer->last, NO_LOOP, .depth = 1};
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
        gather_loop(graph.blocks.items, *index);
    mark_instructions(&graph);
    flow_graph_free(&graph);
}
