#include "core/registers.h"

static unsigned dwarf_number(unsigned perf_index)
{
#if defined(__x86_64__)
    /* ax bx cx dx si di bp sp ip r8 ... r15 */
    static const uint8_t numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
    return numbers[perf_index];
#else
    return perf_index;
#endif
}

void registers_from_perf(struct registers *registers, const uint64_t *values)
{
    registers->known = 0;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        register_set(registers, dwarf_number(i), values[i]);
}

void registers_from_ptrace(struct registers *registers, const struct user_regs_struct *user)
{
#if defined(__x86_64__)
    const uint64_t values[REGISTER_COUNT] = {user->rax, user->rbx, user->rcx, user->rdx, user->rsi,
                                             user->rdi, user->rbp, user->rsp, user->rip, user->r8,
                                             user->r9,  user->r10, user->r11, user->r12, user->r13,
                                             user->r14, user->r15};
#else
    uint64_t values[REGISTER_COUNT] = {[REGISTER_SP] = user->sp, [REGISTER_PC] = user->pc};
    for (unsigned i = 0; i < REGISTER_SP; i++)
        values[i] = user->regs[i];
#endif
    registers_from_perf(registers, values);
}
