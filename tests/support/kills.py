"""Trials in which servers, shards and agents die, and disks fill. Each compares what a real server
has in the end with what was sent. tests/e2e runs them briefly, and tests/acceptance in full."""
import collections
import contextlib
import http.client
import itertools
import os
import random
import resource
import signal
import threading
import time

import pytest

from . import need_program, read_json, wait_until
from .fleet import OFFLINE
from .shipping import Mock, Ship

DAY_S = 86400
SAMPLE_NS = 10_000_000
# Uploads come in at the age of every tier, so that the compactor always has work.
AGES_S = (60, 3 * 3600, 2 * DAY_S, 40 * DAY_S)
BUSY_COMPACTOR = ("--compact-every", "20ms")
FAILURES = (OSError, http.client.HTTPException)


def all_time():
    return int(time.time()) - 50 * DAY_S, int(time.time()) + 60


class Load:
    """Senders that try each upload until it is acknowledged, and never again after that."""

    def __init__(self, server, senders=4):
        self.server, self.acknowledged, self.failures = server, [], 0
        self._now, self._numbers, self._stop = int(time.time()), itertools.count(), False
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(senders)]
        for thread in self._threads:
            thread.start()

    @staticmethod
    def stacks_of(number):
        return {f"main;own{number % 2000}": 1 + number % 7, "main;common": 1}

    def send(self, number):
        start = self._now - AGES_S[number % 4] - 10 * (number % 61)
        with contextlib.suppress(*FAILURES):
            return self.server.upload(self.stacks_of(number), f"load.cpu{{host=h{number % 9}}}",
                                      start, key=f"load-{number}", status=None).status == 200
        return False

    def _run(self):
        while not self._stop:
            number = next(self._numbers)
            while not self.send(number):
                self.failures += 1
                time.sleep(0.01)
            self.acknowledged.append(number)

    def progress(self, uploads):
        goal = len(self.acknowledged) + uploads
        wait_until(lambda: len(self.acknowledged) >= goal, "uploads to be acknowledged")

    def stumble(self):
        before = self.failures
        wait_until(lambda: self.failures > before, "an upload to fail")

    def finish_and_check(self):
        self._stop = True
        wait_until(lambda: not any(each.is_alive() for each in self._threads), "the last uploads")
        done = self.server.status()["compactions"]
        wait_until(lambda: self.server.status()["compactions"] > done + 1, "a whole compaction")
        assert all(self.send(number) for number in self.acknowledged[:20])
        expected = collections.Counter()
        for number in self.acknowledged:
            expected.update({stack: samples * SAMPLE_NS
                             for stack, samples in self.stacks_of(number).items()})
        # The second reads each machine's series, and the first their sums.
        for selector in '{service="load"}', '{service="load",host=~"h.*"}':
            assert self.server.folded(selector, *all_time()) == expected, selector
        oldest = self._now - AGES_S[-1]
        points = self.server.query('{service="load"}', oldest - 700, oldest + 10)["points"]
        assert max(point["width_ns"] for point in points) >= DAY_S * 10**9, "nothing was compacted"
        return len(self.acknowledged)


def kill_the_server(server, kills):
    load, chance = Load(server), random.Random(1)
    for _ in range(kills):
        load.progress(chance.randint(4, 20))
        time.sleep(chance.uniform(0, 0.03))
        server.kill()
        server.start()
    return load.finish_and_check()


def stop_the_shards(server, shards, stops):
    load = Load(server)
    for shard in itertools.islice(itertools.cycle(shards), stops):
        load.progress(20)
        with shard.stopped():
            load.stumble()
    load.progress(20)
    return load.finish_and_check()


def fill_the_servers_disk(server):
    load = Load(server)
    load.progress(20)
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (16384, unlimited[1]))
    for _ in range(5):
        load.stumble()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    load.progress(20)
    return load.finish_and_check()


class Relay(Mock):
    """Stands before a real server. `loses_answer()` says whether the sender is left in doubt."""

    def __init__(self, server):
        super().__init__()
        self.loses_answer, self.observe = lambda: False, lambda: None

        def forward(attempt):
            self.observe()
            headers = {name: value for name, value in attempt.headers.items() if name != "Host"}
            status = server.request("POST", "/ingest", attempt.query, attempt.body, headers,
                                    status=None).status
            return "cut" if self.loses_answer() else status
        self.decide = forward


def fill_the_spool(server, ship_path, kills):
    """Gives the samples stored and dropped."""
    user, chance, sampled = server.user, random.Random(2), 0
    (user.dir / "in.folded").write_text("main;work 7\n")
    user.cst("report", "in.folded", "-o", "in.pb.gz")
    body = (user.dir / "in.pb.gz").read_bytes()
    with contextlib.closing(Relay(server)) as relay:
        for kill in range(kills):
            # Every other run's first upload arrives, and its sender never hears of that.
            relay.loses_answer = lambda in_doubt=kill % 2 == 0: in_doubt
            tries, count = len(relay.tries), chance.randint(4, 8)
            run = Ship(user, ship_path, relay.url, limit=3 * 4096)
            run.put(*[7] * count, body=body)
            relay.wait_for_tries(tries + 1)
            run.kill()
            sampled += 7 * count
        relay.loses_answer = lambda: False
        assert Ship(user, ship_path, relay.url).stop()["waiting"] == 0
    answer = server.query('{service="shop"}', *all_time())
    assert answer["samples"] and answer["dropped"]
    assert (answer["samples"] + answer["dropped"], answer["lost"]) == (sampled, sampled // 7)
    return answer["samples"], answer["dropped"]


def agent_command(user, url, *more):
    """Starts a busy process for it to sample."""
    busy = user.start("sh", "-c", "while :; do :; done")
    return [user.bin / "cst", "agent", "--server", url, "--service", "busy", "--spool", "spool",
            "--upload-every", "1s", "-F", 499, "-p", busy.pid, *more]


def kill_the_agent(server, kills):
    """An upload's file, whose name has its key and samples, is there while it is being sent."""
    user, chance, losses, spooled = server.user, random.Random(3), random.Random(4), {}

    def look_in_spool():
        for name in os.listdir(user.dir / "spool"):
            if name.startswith("v1-0"):
                spooled[name.split("-")[2]] = int(name.split("-")[5])

    with contextlib.closing(Relay(server)) as relay:
        relay.observe, relay.loses_answer = look_in_spool, lambda: losses.random() < 0.3
        command = agent_command(user, relay.url)
        for _ in range(kills):
            known = len(spooled)
            agent = user.start(*command, env=OFFLINE)
            wait_until(lambda goal=known: len(spooled) > goal or not agent.running(), "an upload")
            time.sleep(chance.uniform(0, 0.2))
            assert agent.running(), agent.stderr
            agent.kill()
            look_in_spool()
        relay.loses_answer = lambda: False
        user.run(*command, "-d", "100ms", env=OFFLINE)
        assert not list((user.dir / "spool").glob("v1-0*"))
    answer = server.query('{service="busy"}', *all_time())
    assert answer["samples"] and answer["samples"] + answer["dropped"] == sum(spooled.values())
    return answer["samples"], answer["dropped"]


def fill_the_agents_disk(server):
    user = server.user
    (user.dir / "spool").mkdir()
    on_small_disk = [need_program("unshare"), "--mount", "sh", "-c",
                     'mount -t tmpfs -o size=12k,mode=700 tmpfs spool && exec "$@"', "sh"]
    if user.run(*on_small_disk, "true", status=None).returncode:
        pytest.skip("cannot mount a tmpfs in a private namespace")
    with contextlib.closing(Relay(server)) as relay:
        relay.loses_answer = lambda: True
        agent = user.start(*on_small_disk, *agent_command(user, relay.url, "--summary", "out.json"),
                           env=OFFLINE)
        agent.wait_for_output("No space left on device")
        relay.wait_for_tries(len(relay.tries) + 1)
        time.sleep(2.5)
        relay.loses_answer = lambda: False
        agent.send_signal(signal.SIGTERM)
        agent.wait()
    answer = server.query('{service="busy"}', *all_time())
    assert answer["samples"] + answer["dropped"] == read_json(user.dir / "out.json")["samples"]
    return answer["samples"], answer["dropped"]
