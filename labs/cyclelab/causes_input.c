/* What the loops of causes.c read. It is written in address order, which takes little time beside
 * the loops, so a profile of the whole process is a profile of the loop. */
#include <errno.h>

#include "causes.h"
#include "platform.h"
#include "random.h"
#include "run.h"

#define LEAST_LIST_BYTES (UINT64_C(128) << 20)
#define MOST_LIST_BYTES (UINT64_C(2) << 30)

uint64_t input_default_nodes(void)
{
    uint64_t bytes = LEAST_LIST_BYTES, cache_bytes = platform_largest_cache_bytes();
    while (bytes < 3 * cache_bytes && bytes < MOST_LIST_BYTES)
        bytes *= 2;
    return bytes / NODE_BYTES;
}

/* Modulo a power of two this generator visits every index once before it repeats (Hull and Dobell),
 * so the list is one ring, and needs no shuffle. */
static uint64_t index_after(uint64_t index, uint64_t nodes)
{
    return (index * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407)) & (nodes - 1);
}

static uint32_t value_at(uint64_t index)
{
    return (uint32_t)index * UINT32_C(2654435761);
}

static void *allocate(uint64_t bytes)
{
    void *memory = platform_allocate_huge(bytes);
    if (!memory)
        run_fail("allocate", "the kernel's input", ENOMEM);
    return memory;
}

void input_scatter_list(struct kernel_input *input)
{
    uint64_t nodes = input->nodes;
    struct node *list = allocate(nodes * sizeof *list);
    for (uint64_t i = 0; i < nodes; i++) {
        list[i].next = &list[index_after(i, nodes)];
        list[i].value = value_at(i);
    }
    input->list = list;
}

void input_pack_values(struct kernel_input *input)
{
    uint64_t nodes = input->nodes;
    uint32_t *values = allocate(nodes * sizeof *values);
    for (uint64_t i = 0, index = 0; i < nodes; i++, index = index_after(index, nodes))
        values[i] = value_at(index);
    input->values = values;
}

void input_draw_bytes(struct kernel_input *input)
{
    uint64_t *words = allocate(RANDOM_BYTES);
    for (uint64_t i = 0; i < RANDOM_BYTES / sizeof *words; i++)
        words[i] = random_at(1, i);
    input->bytes = (const uint8_t *)words;
}
