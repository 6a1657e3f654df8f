/* The names of this architecture's system calls, and of their tracepoints. */
#pragma once

enum {
    SYSCALL_NUMBER_LIMIT = 1024
};

/* NULL for a number that the headers of this build did not have. */
const char *trace_syscall_name(long number);
/* What follows "sys_enter_" and "sys_exit_": mostly the name itself. */
const char *trace_syscall_stem(const char *name);
