/* The loops of `cyclelab kernel`. Each is slow for one known reason, on the line that ends in the
 * comment "the cause", and has a twin without that reason which returns the same checksum. */
#pragma once

#include <stdint.h>

enum {
    NODE_BYTES = 128,      /* two cache lines, since many processors fetch lines in pairs */
    RANDOM_BYTES = 1 << 20 /* too many for a branch predictor to learn by heart */
};

struct node {
    const struct node *next;
    uint32_t value;
} __attribute__((aligned(NODE_BYTES)));

struct kernel_input {
    uint64_t steps;
    const struct node *list; /* chase: a ring, scattered over more memory than any cache holds */
    const uint32_t *values;  /* its fix: the ring's values, side by side in the ring's order */
    uint64_t nodes;          /* in the ring; a power of two */
    const uint8_t *bytes;    /* branch: RANDOM_BYTES of them */
    uint32_t divisor;        /* divide: 2 or more */
};

typedef uint64_t cause_function(const struct kernel_input *input);

cause_function kernel_chase, kernel_branch, kernel_divide, kernel_chain;
cause_function kernel_chase_fixed, kernel_branch_fixed, kernel_divide_fixed, kernel_chain_fixed;

/* Where the causes stand in the source. */
extern const char cause_file[];
extern const int chase_line, branch_line, divide_line, chain_line;

/* Each allocates what a kernel reads, which lasts until the process ends. */
void input_scatter_list(struct kernel_input *input);
void input_pack_values(struct kernel_input *input);
void input_draw_bytes(struct kernel_input *input);
/* Enough nodes to overflow this machine's largest cache. */
uint64_t input_default_nodes(void);
