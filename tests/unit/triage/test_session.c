#include <criterion/criterion.h>

#include "triage/session.h"

/* Ticks are from half of SESSION_TICK_NS to all of it apart, so three quarters on average. */
Test(session, a_brief_glimpsed_sleep_stands_for_the_mean_gap_between_ticks)
{
    struct session *session = xcalloc(1, sizeof *session);
    session->run = &(struct run){0};
    struct wait_detail detail = {.stack = 1};
    session_add_wait(&(struct wait){.pid = 7,
                                    .tid = 7,
                                    .duration_ns = 1000,
                                    .blocked = true,
                                    .kind = WAIT_LOCK,
                                    .detail = &detail},
                     session);
    const struct sleep_site *site = session->threads.items[0]->sites.items;
    cr_assert_float_eq(site->class_ns[0], 0.75 * SESSION_TICK_NS, 1);
    session_free(session);
}
