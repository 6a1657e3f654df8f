"""The short form of tests/acceptance/test_fleet_survival.py."""
from support import kills
from support.shipping import ship_program


def test_a_killed_server_loses_nothing_and_counts_nothing_twice(serve_on_store):
    kills.kill_the_server(serve_on_store(*kills.BUSY_COMPACTOR), 3)


def test_a_server_with_a_full_disk_refuses_and_then_recovers(serve):
    kills.fill_the_servers_disk(serve(*kills.BUSY_COMPACTOR))


def test_with_a_full_spool_stored_and_dropped_make_sampled(server, program):
    kills.fill_the_spool(server, ship_program(program), 3)


def test_a_killed_agent_loses_nothing_that_it_had_spooled(serve, me):
    me.need_perf_event()
    kills.kill_the_agent(serve(), 1)
