/* A thread's general registers, numbered as DWARF numbers them on this architecture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#if defined(__x86_64__)
enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT
};
/* For sample_regs_user: ax to ip, and r8 to r15. */
#define REGISTERS_PERF_MASK UINT64_C(0xff01ff)
#elif defined(__aarch64__)
enum {
    REGISTER_FP = 29,
    REGISTER_LINK = 30, /* where a call leaves its return address */
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT
};
#define REGISTERS_PERF_MASK UINT64_C(0x1ffffffff)
#else
#error "cst runs on x86-64 and arm64"
#endif

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

static inline bool register_is_known(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* From the REGISTER_COUNT values that REGISTERS_PERF_MASK selects, in perf_event's order. */
void registers_from_perf(struct registers *registers, const uint64_t *values);
/* From the general registers as ptrace gives them. */
void registers_from_ptrace(struct registers *registers, const struct user_regs_struct *user);
