"""cst agent, against what its workloads say that they used. test_guest.py has -a and --cgroup."""
import os
import re
import resource
import shutil
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from labkit import machine
from support import REPO, need_program, read_json, standard_error, wait_until
from support.agents import allowed_error, run_agent, weight_in
from support.fleet import OFFLINE, Server


def build_id(me, path):
    return re.search(r"Build ID: (\w+)", me.run(need_program("readelf"), "-n", path).stdout)[1]


def test_a_server_gets_cpu_time_names_and_labels(me, program):
    me.need_perf_event()
    server, subject = Server(me, token="a-token-of-some-length"), program("agent_subject")
    totals, result = run_agent(me, "--server", server.url, "--token-file", "token", "--spool",
                               "spool", "--label", "region=eu west", "-F", 500, "--",
                               subject, "steady", 500)
    truth_ns = read_json(result.stdout)["cpu_ns"]
    labels = (f'service="{subject.name}",binary="{subject.name}",region="eu west",'
              f'host="{socket.gethostname()}",build_id="{build_id(me, subject)}"')
    folded = server.folded(f"{{{labels}}}")
    assert sum(folded.values()) == pytest.approx(truth_ns, rel=allowed_error(250))
    assert weight_in(folded, "parse") / weight_in(folded, "main") == \
        pytest.approx(0.75, abs=5 * standard_error(0.75, 250))
    answer = server.query()
    assert (answer["samples"], answer["weight"]) == (totals["stored"], totals["cpu_ns"])
    assert totals["stored"] == totals["samples"]


def test_threads_that_end_before_their_first_sample_keep_their_time(user, program):
    user.need_perf_event()
    subject, stolen_before_ns = program("agent_subject"), machine.stolen_ns()
    totals, result = run_agent(user, "--db", "fleet.db", "--", subject, "brief", 400)
    stolen_ns = machine.stolen_ns() - stolen_before_ns
    truth_ns = read_json(result.stdout)["cpu_ns"]
    assert 0.7 * truth_ns <= totals["cpu_ns"] <= 1.3 * truth_ns + stolen_ns
    assert Server(user).query()["weight"] == totals["cpu_ns"]


@pytest.mark.parametrize("mode", ["dozing", "brief"])
def test_windows_are_weighted_to_the_whole(me, program, mode):
    """Each thread runs for less than a period in any one window."""
    me.need_perf_event()
    # Windows this short are at random times only if the agent never waits for a CPU.
    prompt = [need_program("chrt"), "--reset-on-fork", "--fifo", 1]
    if me.run(*prompt, "true", status=None).returncode:
        pytest.skip("real-time priority is not allowed here")
    totals, result = run_agent(me, "--db", "fleet.db", "-F", 200, "--every", "30ms", "--for",
                               "10ms", "--", program("agent_subject"), mode, 1200, prefix=prompt)
    assert totals["cpu_ns"] == pytest.approx(read_json(result.stdout)["cpu_ns"],
                                             rel=allowed_error(80))
    assert totals["cpu_ns"] / totals["samples"] == pytest.approx(3 * 5e6, rel=0.05)
    assert mode == "brief" or totals["inferred"] <= 9 * os.cpu_count()


def test_it_works_without_perf_event(ordinary, program):
    totals, result = run_agent(ordinary, "--db", "fleet.db", "-F", 100, "--service", "shop", "--",
                               program("agent_subject"), "steady", 600, prefix=[program("no_perf")])
    assert totals["source"] == "ptrace" and "Not seen: kernel stacks" in result.stderr
    assert weight_in(Server(ordinary).folded('{service="shop"}'), "parse") > 0


def test_an_idle_process_sends_empty_uploads_and_a_signal_ends_the_run(me):
    server, sleeper = Server(me), me.start("sleep", 1000)
    sleeper.wait_until_asleep_in("nanosleep")
    agent = me.start_cst("agent", "--server", server.url, "--spool", "spool", "--upload-every", 1,
                         "--service", "idle", "-p", sleeper.pid, env=OFFLINE)
    wait_until(lambda: any(step["uploads"] for step in server.query('{service="idle"}')["points"]))
    agent.send_signal(signal.SIGTERM)
    assert "0 stored, 0 dropped" in agent.wait().stderr


def test_with_a_full_disk_each_sample_is_stored_or_reported_dropped(me, program):
    me.need_perf_event()
    run_agent(me, "--db", "fleet.db", "--service", "earlier", "--", "true")
    totals, result = run_agent(
        me, "--db", "fleet.db", "-F", 4000, "--", program("agent_subject"), "zipf", 400,
        status=None, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40000, 40000)))
    assert totals["dropped"] > 0 and "Cannot store samples" in result.stderr
    assert Server(me).query()["samples"] == totals["stored"]


def test_files_are_closed_once_their_programs_have_ended(me, program):
    me.need_perf_event()
    for number in range(100):
        shutil.copy("/bin/true", me.dir / f"brief{number}")
    agent = me.start_cst("agent", "--db", "fleet.db", "-F", 200, "--upload-every", 1, "--", "sh",
                         "-c", 'for p in ./brief*; do $p; done; exec "$0" steady 100000',
                         program("agent_subject"))
    agent.wait_for_output("sampling")
    server = Server(me)

    def parsed():
        return weight_in(server.folded(), "parse")

    # It has seen all the brief ones by the time that it has stored their successor.
    before = wait_until(parsed)
    listing = ["ls", "-l", f"/proc/{agent.pid}/fd"]
    # It tidies up after 64 new files. If that falls among these, the rest stay until next time.
    wait_until(lambda: len(set(re.findall(r"brief\d+", me.run(*listing, status=None).stdout))) < 64)
    wait_until(lambda: parsed() > before)


def test_the_kernel_is_named_and_its_addresses_are_not_kept(root):
    root.need_perf_event()
    run_agent(root, "--db", "fleet.db", "-F", 500, "--", "dd", "if=/dev/urandom", "of=/dev/null",
              "bs=1M", "count=60")
    with closing(sqlite3.connect(root.dir / "fleet.db")) as database:
        dump = "\n".join(database.iterdump())
    assert "vfs_read" in dump and not re.search(r"[(,]-2\d{9}[,)]", dump)


@pytest.mark.parametrize("arguments, cause", [
    ([], "either --db FILE or --server URL"),
    (["--db", "f.db", "--every", "1m"], "go together"),
    (["--db", "f.db", "--every", "1s", "--for", "2s"], "longer than --every"),
    (["--db", "f.db", "--label", "region"], "not KEY=VALUE"),
    (["--db", "f.db", "--label", "a=b,c=d"], "without any of"),
    (["--db", "f.db", "--label", "binary=x"], "sets 'binary' itself"),
    (["--db", "f.db", "--spool", "s"], "go with --server"),
])
def test_bad_usage_names_its_cause(me, arguments, cause):
    assert cause in me.cst("agent", *arguments, "--", "true", status=2).stderr
    assert not list(me.dir.iterdir())


def test_the_service_stops_once_and_names_the_cause_if_perf_event_is_denied(me, program):
    unit = (REPO / "scripts/package/cst-agent.service.in").read_text()
    final = int(re.search(r"^RestartPreventExitStatus=(\d+)$", unit, re.M)[1])
    said = me.run(program("no_perf"), me.bin / "cst", "agent", "-a", "--db", "f.db",
                  status=final).stderr
    assert "seccomp" in said and "CAP_SYS_ADMIN" in said and not list(me.dir.iterdir())
