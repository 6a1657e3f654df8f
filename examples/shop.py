#!/usr/bin/env python3
"""A small service whose requests cst can tell apart, on threads or on an event loop.

    cst sample -o run.cst -- python3 shop.py asyncio
    cst report run.cst --request-log requests.log --requests requests.csv --by experiment

Arm A signs its reply, and arm B compresses it. One request in ten waits for a slow backend.
It writes requests.log, requests.csv, and the CPU time that each arm really took to truth.json.
"""
from __future__ import annotations

import argparse
import asyncio
import csv
import hashlib
import json
import random
import time
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from request_log import RequestLog

REPLY = random.Random(0).randbytes(32_768)
AT_ONCE = 8


@dataclass
class Request:
    id: str
    experiment: str
    backend: str
    cpu_ns: int = 0

    @property
    def backend_s(self) -> float:
        return 0.05 if self.backend == "archive" else 0.001

    def work(self) -> None:
        begin_ns = time.thread_time_ns()
        if self.experiment == "A":
            hashlib.pbkdf2_hmac("sha256", b"key", b"reply", 1500)
        else:
            zlib.compress(REPLY * 2)
        self.cpu_ns += time.thread_time_ns() - begin_ns


def serve_on_threads(requests: list[Request], log: RequestLog) -> None:
    def handle(request: Request) -> None:
        with log.request(request.id):
            request.work()
            time.sleep(request.backend_s)
            request.work()

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(handle, requests))


async def serve_on_loop(requests: list[Request], log: RequestLog) -> None:
    async def handle(request: Request) -> None:
        request.work()
        await asyncio.sleep(request.backend_s)  # other requests run on this thread meanwhile
        request.work()

    async def connection(share: list[Request]) -> None:
        for request in share:
            await log.task(request.id, handle(request))

    await asyncio.gather(*(connection(requests[i::AT_ONCE]) for i in range(AT_ONCE)))


def write_results(requests: list[Request]) -> None:
    with open("requests.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["request_id", "experiment", "backend"])
        table.writerows([each.id, each.experiment, each.backend] for each in requests)
    cpu_ns = {arm: sum(each.cpu_ns for each in requests if each.experiment == arm) for arm in "AB"}
    with open("truth.json", "w", encoding="utf-8") as file:
        json.dump({"cpu_ns": cpu_ns}, file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["threads", "asyncio"])
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    draw = random.Random(options.seed)
    requests = [Request(str(uuid.UUID(int=draw.getrandbits(128))), draw.choice("AB"),
                        "archive" if draw.random() < 0.1 else "cache")
                for _ in range(options.requests)]
    with RequestLog("requests.log") as log:
        if options.mode == "threads":
            serve_on_threads(requests, log)
        else:
            asyncio.run(serve_on_loop(requests, log))
    write_results(requests)


if __name__ == "__main__":
    main()
