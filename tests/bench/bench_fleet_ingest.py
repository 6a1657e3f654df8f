"""One server takes in the uploads of 5,000 machines, over HTTP, as fast as it can store them."""
import itertools
import os
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.fleet import minutes_ago
from support.pprof_writer import pprof
from support.process import cpu_seconds

STACKS, DEPTH, STACKS_IN_UPLOAD, HOSTS, SERVICES = 20_000, 30, 100, 5_000, 10
UPLOADS = int(os.environ.get("BENCH_UPLOADS", 15_000))
BODIES, SENDERS = min(UPLOADS // 5, 2_000), 48
SAMPLES_IN_UPLOAD = 2 * STACKS_IN_UPLOAD  # 20 a second, for 10 s


@pytest.fixture(scope="module")
def draws():
    """The stacks of each upload. A stack branches off an earlier one, as in a call tree."""
    dice = random.Random(8)
    levels = [[(f"shop::layer{level}::function{index}", 64 * (200 * level + index + 1))
               for index in range(200)] for level in range(DEPTH)]
    stacks, seen = [tuple(level[0] for level in levels)], set()
    while len(stacks) < STACKS:
        shared = dice.randrange(3, DEPTH)
        stack = dice.choice(stacks)[:shared] + tuple(map(dice.choice, levels[shared:]))
        if stack not in seen:
            seen.add(stack)
            stacks.append(stack)
    dice.shuffle(stacks)
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, STACKS + 1)))

    def draw():
        ranks = set()
        while missing := STACKS_IN_UPLOAD - len(ranks):
            ranks.update(dice.choices(range(STACKS), cum_weights=zipf, k=missing))
        return [stacks[rank] for rank in ranks]
    return [draw() for _ in range(BODIES)]


def as_pprof(stacks):
    return pprof([(stack, (2, 100_000_000), {"thread": "worker", "binary": "app"})
                  for stack in stacks])


def as_folded(stacks):
    return "".join(";".join(name for name, _ in stack) + " 2\n" for stack in stacks).encode()


def send_all(server, form, bodies):
    """Each upload has a connection of its own, as in a fleet larger than the server's limit on
    them. Gives the time that each took."""
    start = minutes_ago(5)

    def send(index):
        host, at = index % HOSTS, start + index // HOSTS * 10
        body = bodies[(index + index // HOSTS) % len(bodies)]
        began = time.perf_counter()
        with socket.socket() as connection:
            connection.connect(("127.0.0.1", server.port))
            connection.sendall(
                f"POST /ingest?name=s{host % SERVICES}.cpu%7Bhost=h{host}%7D&from={at}"
                f"&until={at + 10}&format={form}&sampleRate=20 HTTP/1.1\r\nHost: localhost\r\n"
                f"Idempotency-Key: {index}\r\nContent-Length: {len(body)}\r\n"
                f"Connection: close\r\n\r\n".encode() + body)
            reply = connection.recv(4096)
        assert reply.startswith(b"HTTP/1.1 200"), reply
        return time.perf_counter() - began

    with ThreadPoolExecutor(SENDERS) as pool:
        return sorted(pool.map(send, range(UPLOADS)))


@pytest.mark.parametrize("form", ["pprof", "folded"])
def bench_ingest(bench, server, draws, form):
    bodies = list(map(as_pprof if form == "pprof" else as_folded, draws))
    began, pid = time.perf_counter(), server.process.pid
    times = send_all(server, form, bodies)
    elapsed_s, cpu_s = time.perf_counter() - began, cpu_seconds(pid)
    peak_kb = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    assert server.query()["samples"] == UPLOADS * SAMPLES_IN_UPLOAD

    what = f"ingest {form}, {server.store}"
    bench.row(what, UPLOADS / elapsed_s, None, unit="uploads/s", at_least=500)
    bench.row(f"{what}: server's CPU for one", cpu_s / UPLOADS, None)
    bench.row(f"{what}: 99th percentile", times[len(times) * 99 // 100], None)
    bench.row(f"{what}: server's peak memory", peak_kb / 1024, None, unit="MiB")
