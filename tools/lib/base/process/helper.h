/* Helper processes: forks of cst that run no other program, and do one small job beside it. */
#pragma once

#include <stddef.h>

/* Call in the fork. It blocks every signal, and closes every descriptor but those in `kept_fds`, so
 * that no pipe, terminal or lock stays open on its account. It also takes `name` as its name and
 * its command line, so that what people aim at cst with pkill does not hit it too. */
void helper_settle_in(const char *name, const int *kept_fds, size_t kept_count);
