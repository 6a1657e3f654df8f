#include "annotate/listing/loops_graph.h"

#include <string.h>

#include "annotate/disasm/effects.h"

static const char NEVER_RETURN[] =
    "abort>* abort@* exit>* exit@* _exit>* _exit@* longjmp* __longjmp* __assert_fail* "
    "__stack_chk_fail* __chk_fail* __fortify_fail* __libc_fatal* malloc_printerr* __cxa_throw>* "
    "__cxa_throw@* __cxa_rethrow* _Unwind_Resume* std::__throw_* std::terminate* "
    "core::panicking::* runtime.panic* runtime.gopanic* runtime.throw*";

static int index_at(const struct listing *listing, uint64_t address)
{
    const struct instruction *found = listing_instruction_holding(listing, address);
    return found ? (int)(found - listing->instructions.items) : NO_BLOCK;
}

static bool jumps(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CONDITIONAL;
}

static bool is_padding(const struct instruction *instruction)
{
    return mnemonic_in(instruction->assembly, "nop* int3");
}

/* What follows such a call is unrelated code, and an edge to it could close a false loop. */
static bool never_returns(const struct instruction *instruction)
{
    const char *name = instruction->flow == FLOW_CALL ? strchr(instruction->text, '<') : NULL;
    return name && mnemonic_in(name + 1, NEVER_RETURN);
}

static bool falls_through(const struct listing *listing, size_t index)
{
    const struct instruction *at = &listing->instructions.items[index];
    return at->flow != FLOW_JUMP && at->flow != FLOW_RETURN && !never_returns(at) &&
           index + 1 < listing->instructions.count && at[1].address == at->address + at->size;
}

static void split_blocks(struct flow_graph *graph)
{
    struct listing *listing = graph->listing;
    struct instruction *all = listing->instructions.items;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        int target = jumps(&all[i]) ? index_at(listing, all[i].target) : NO_BLOCK;
        if (target != NO_BLOCK)
            all[target].begins_block = true;
        all[i].begins_block |= i == 0 || all[i].address == listing->entry || jumps(&all[i - 1]) ||
                               !falls_through(listing, i - 1);
    }
    bool in_gap = false;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        /* After the padding that follows a jump, a case of a switch may begin. */
        in_gap =
            i && is_padding(&all[i - 1]) && (in_gap || (i > 1 && !falls_through(listing, i - 2)));
        all[i].begins_block |= in_gap && !is_padding(&all[i]);
        if (all[i].begins_block)
            vector_push(&graph->blocks, (struct block){.first = i});
        graph->block_of[i] = (int)graph->blocks.count - 1;
        vector_at(&graph->blocks, (size_t)graph->block_of[i])->last = i;
    }
    vector_each (block, &graph->blocks)
        block->header = block->loop = NO_BLOCK;
}

static void connect(struct flow_graph *graph, int from, int to)
{
    vector_push(&graph->blocks.items[from].next.list, to);
    vector_push(&graph->blocks.items[to].previous.list, from);
}

static bool is_all_padding(const struct flow_graph *graph, const struct block *block)
{
    for (size_t i = block->first; i <= block->last; i++)
        if (!is_padding(&graph->listing->instructions.items[i]))
            return false;
    return true;
}

static void connect_blocks(struct flow_graph *graph)
{
    const struct listing *listing = graph->listing;
    int count = (int)graph->blocks.count;
    for (int i = 0; i < count; i++) {
        const struct block *block = &graph->blocks.items[i];
        const struct instruction *last = &listing->instructions.items[block->last];
        int target = jumps(last) ? index_at(listing, last->target) : NO_BLOCK;
        if (target != NO_BLOCK)
            connect(graph, i, graph->block_of[target]);
    }
    for (int i = 0; i < count; i++) {
        const struct block *block = &graph->blocks.items[i];
        if (falls_through(listing, block->last) &&
            (block->previous.list.count || !is_all_padding(graph, block)))
            connect(graph, i, i + 1);
    }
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

static void search_again(struct flow_graph *graph)
{
    graph->postorder.list.count = 0;
    vector_each (block, &graph->blocks)
        block->reached = false, block->visited = 0;
    int entry = index_at(graph->listing, graph->listing->entry);
    search_from(graph, entry == NO_BLOCK ? 0 : graph->block_of[entry]);
}

static bool is_computed_jump(const struct flow_graph *graph, const struct block *block)
{
    const struct instruction *last = &graph->listing->instructions.items[block->last];
    return last->flow == FLOW_JUMP && !last->target;
}

/* The reached computed jump before a block, or else the first after it. */
static int dispatcher_of(const struct flow_graph *graph, int orphan)
{
    const struct block *blocks = graph->blocks.items;
    for (int i = orphan - 1; i >= 0; i--)
        if (blocks[i].reached && is_computed_jump(graph, &blocks[i]))
            return i;
    for (int i = orphan + 1; i < (int)graph->blocks.count; i++)
        if (blocks[i].reached && is_computed_jump(graph, &blocks[i]))
            return i;
    return NO_BLOCK;
}

/* What nothing leads to is a case of a switch, or else the handler of an exception. */
static void search_all(struct flow_graph *graph)
{
    struct block *blocks = graph->blocks.items;
    bool has_switch = false;
    vector_each (block, &graph->blocks)
        has_switch |= is_computed_jump(graph, block);
    search_again(graph);
    for (int i = 0; has_switch && i < (int)graph->blocks.count; i++) {
        bool is_orphan = !blocks[i].reached && !is_all_padding(graph, &blocks[i]);
        int from = is_orphan ? dispatcher_of(graph, i) : NO_BLOCK;
        if (from != NO_BLOCK) {
            connect(graph, from, i);
            search_from(graph, i);
        }
    }
    search_again(graph);
    for (int i = 0; i < (int)graph->blocks.count; i++)
        if (!blocks[i].reached)
            search_from(graph, i);
}

void flow_graph_make(struct flow_graph *graph, struct listing *listing)
{
    *graph =
        (struct flow_graph){listing, .block_of = xcalloc(listing->instructions.count, sizeof(int))};
    split_blocks(graph);
    connect_blocks(graph);
    search_all(graph);
}

void flow_graph_free(struct flow_graph *graph)
{
    vector_each (block, &graph->blocks) {
        vector_free(&block->next.list);
        vector_free(&block->previous.list);
    }
    vector_free(&graph->blocks);
    vector_free(&graph->postorder.list);
    free(graph->block_of);
}
