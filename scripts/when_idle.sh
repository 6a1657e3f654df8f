#!/bin/bash
# Runs a command on CPU time that nothing else wants, in a process group of its own.
# Where the kernel shares the CPUs out among sessions first, the session has to give way too.
exec setsid --wait bash -c '{ echo 19 > /proc/self/autogroup; } 2> /dev/null
    exec chrt --idle 0 "$@"' bash "$@"
