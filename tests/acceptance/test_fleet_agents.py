"""Real agents, with their default delays, on three labelled workloads and a real server."""
import shutil
import time

import pytest

from support import need_program, read_json, standard_error, wait_until
from support.agents import allowed_error, run_agent, weight_in
from support.fleet import OFFLINE, Server

WORK_MS = 15000


@pytest.mark.parametrize("windows", [[], ["-F", 80, "--every", "400ms", "--for", "100ms"]],
                         ids=["continuous", "windowed"])
def test_three_workloads_are_queryable_within_30_s(me, program, figure, windows):
    me.need_perf_event()
    whole = program("agent_subject", "-fomit-frame-pointer", "-O1")
    (me.dir / "symbols").mkdir()
    shutil.copy(whole, me.dir / "symbols")
    me.run(need_program("strip"), "-o", "stripped", whole)
    server = Server(me, "--symbols", me.dir / "symbols")
    workloads = {"shop": ("eu", program("agent_subject"), "steady"),
                 "edge": ("us", me.dir / "stripped", "steady"),
                 "queue": ("eu", program("agent_subject"), "dozing")}
    began = time.monotonic()
    # Each lives on after its work, so that no upload is hurried by an agent's end.
    agents = {service: me.start_cst("agent", "--server", server.url, "--spool", service, *windows,
                                    "--service", service, "--label", f"region={region}", "--", "sh",
                                    "-c", '"$@"; exec sleep 1000', "sh", path, mode, WORK_MS,
                                    env=OFFLINE)
              for service, (region, path, mode) in workloads.items()}

    def folded(service):
        return server.folded(f'{{service="{service}",region="{workloads[service][0]}"}}')

    def all_are_named():
        time.sleep(0.25)
        known = server.get("/api/labels").body.decode()
        return all(f'"{service}"' in known and weight_in(folded(service), "parse")
                   for service in agents)

    wait_until(all_are_named, "three workloads, by name", timeout=30)
    figure("all three queryable after", f"{time.monotonic() - began:.1f} s")

    wait_until(lambda: time.sleep(0.25) or all("cpu_ns" in agent.stdout
                                               for agent in agents.values()), timeout=300)
    time.sleep(21)  # a bucket, and the longest delay
    for service, agent in agents.items():
        stacks, samples = folded(service), 20 * WORK_MS / 1000
        ratio = sum(stacks.values()) / read_json(agent.stdout)["cpu_ns"]
        figure(f"{service}: CPU time over the truth", f"{ratio:.3f}")
        assert ratio == pytest.approx(1, abs=allowed_error(samples))
        if workloads[service][2] == "steady":
            assert weight_in(stacks, "parse") / weight_in(stacks, "main") == \
                pytest.approx(0.75, abs=5 * standard_error(0.75, samples))


@pytest.mark.parametrize("source, mode", [("perf_event", "dozing"), ("perf_event", "brief"),
                                          ("fallback", "steady")])
def test_windows_shorter_than_the_period_lose_nothing(me, program, figure, source, mode):
    if source == "perf_event":
        me.need_perf_event()
    totals, result = run_agent(me, "--db", "fleet.db", "--source", source, "--every", "80ms",
                               "--for", "40ms", "--", program("agent_subject"), mode, WORK_MS,
                               timeout=300)
    ratio = totals["cpu_ns"] / read_json(result.stdout)["cpu_ns"]
    figure("CPU time over the truth", f"{ratio:.3f}")
    assert ratio == pytest.approx(1, abs=allowed_error(10 * WORK_MS / 1000))
