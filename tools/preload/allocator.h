/* One allocation can pass through several wrappers: new[] calls new, which may call malloc. The
 * outermost counts it, and leaves a token that tells the others not to. The innermost takes the
 * token away, so an exception that skips the outer wrapper's end does not leave it behind. */
#pragma once

#include "preload/sampling.h"

extern PER_THREAD bool allocation_is_counted;
