"""SIGKILL, stopped shards and full disks lose nothing acknowledged, and count nothing twice."""
from support import kills
from support.fleet import Server
from support.shipping import ship_program

KILLS = 50


def test_the_server_is_killed_under_load_and_during_compaction(serve_on_store, figure):
    uploads = kills.kill_the_server(serve_on_store(*kills.BUSY_COMPACTOR), KILLS)
    figure(f"uploads counted exactly once through {KILLS} kills", uploads)


def test_each_shard_is_killed_and_started(me, clickhouse, figure):
    server = Server(me, "--clickhouse", ",".join(clickhouse.new_urls()), *kills.BUSY_COMPACTOR)
    uploads = kills.stop_the_shards(server, clickhouse.shards, 4)
    figure("uploads counted exactly once through 4 kills of a shard", uploads)


def test_the_agent_is_killed(server, me, figure):
    me.need_perf_event()
    figure(f"samples stored and dropped through {KILLS} kills", kills.kill_the_agent(server, KILLS))


def test_the_spool_is_full_and_its_owner_is_killed(server, program, figure):
    figure(f"samples stored and dropped through {KILLS} kills",
           kills.fill_the_spool(server, ship_program(program), KILLS))


def test_the_agents_disk_is_full(server, me, figure):
    me.need_perf_event()
    stored, dropped = kills.fill_the_agents_disk(server)
    assert stored and dropped
    figure("samples stored and dropped", (stored, dropped))
