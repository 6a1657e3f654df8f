/* Which service a process belongs to: its systemd unit, or else its program's name.
 *
 * Samples are read some seconds late, when a brief process is gone. It then has the unit of the
 * nearest ancestor that is left. All zeroes knows nothing yet. */
#pragma once

#include "base/idmap.h"
#include "core/record.h"

struct services {
    struct idmap by_pid;
};

/* Call with each RECORD_FORK. */
void services_observe(struct services *services, const struct record *fork);
/* "nginx" for a process of nginx.service; NULL outside any service, and in the agent's own, where
 * the commands that it starts are. Valid until the next call of any of these. */
const char *services_unit_of(struct services *services, int32_t pid);
/* Call now and then, since processes end and move. It may be used again afterwards. */
void services_forget(struct services *services);
