#include <criterion/criterion.h>
#include <sys/syscall.h>

#include "core/tracepoints/syscalls.h"

Test(syscalls, a_call_has_a_name_whether_or_not_its_wait_is_classed)
{
    cr_assert_eq(syscall_family(SYS_msgsnd), CALL_OTHER);
    cr_assert_str_eq(syscall_name(SYS_msgsnd), "msgsnd");
    for (long number = -1; number <= SYSCALL_NUMBER_LIMIT; number++)
        cr_assert(syscall_family(number) == CALL_OTHER || syscall_name(number), "%ld", number);
}
