/* Moves the rest of the bytes of a read or a write that came back short. Part of ptrace_finish.
 *
 *   Promise a full transfer                         May be short of their own accord
 *   A write to a pipe, socket, terminal or device   A write to a file, which no signal interrupts
 *   A read of /dev/urandom or /dev/zero; getrandom  A read of a pipe, a file or another device
 *   recv with MSG_WAITALL, or up to SO_RCVLOWAT     Any other read of a socket
 *   A read of a raw terminal, up to its VMIN        Any other read of a terminal
 *   sendfile, copy_file_range, splice from a pipe   Those into a pipe
 *   getdents, until its buffer is full              Anything on a descriptor that does not block
 */
#pragma once

#include "recorder/ptrace/tracee.h"

/* A quick look at the registers alone. */
bool ptrace_transfer_may_be_short(const struct system_call *call);
void ptrace_finish_transfer(struct tracee *tracee, const struct system_call *call);
/* For sendmmsg: finishes the message whose mmsghdr is at `address`. Returns whether it is whole. */
bool ptrace_finish_message(struct tracee *tracee, const struct system_call *call, uint64_t address);
