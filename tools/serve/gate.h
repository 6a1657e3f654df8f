/* A fixed amount of something, such as bytes or slots, that threads take and give back. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct gate {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t left;
};

void gate_init(struct gate *gate, uint64_t amount);
/* Waits for it until the deadline, of clock_now_ns. With 0 it does not wait. */
bool gate_take(struct gate *gate, uint64_t amount, uint64_t deadline_ns);
void gate_give(struct gate *gate, uint64_t amount);
