/* The command that started this program, for advice such as "run it with sudo". */
#pragma once

/* Quoted for a shell, and with cst's whole path, since sudo has a PATH of its own. It holds every
 * argument. The caller frees it. */
char *own_command_line(void);
