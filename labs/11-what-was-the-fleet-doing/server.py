"""The lab's own `cst serve`, on a free port of loopback, and the questions put to it."""

import contextlib
import json
import os
import re
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from labkit import CST, ROOT, LabError, commands
from labkit.commands import Running, Word
from labkit.lab import Lab

Json = dict[str, Any]
# What an earlier run left. With --out, the directory may hold other files, which stay.
OWN_FILES = ("fleet.db", "fleet.db-*", "spool/v1-*", "symbols/lab-indexer-stripped",
             "symbols/from-the-archive")


@dataclass(frozen=True)
class Server:
    lab: Lab
    url: str
    symbols: Path
    command: list[Word]

    def simulate(self, case: str, service: str, *options: Word) -> Json:
        """Returns what was sent."""
        output = self.lab.run(sys.executable, ROOT / "labs" / "fleetsim", self.url, case,
                              "--service", service, *options, "--json")
        return dict(json.loads(output.stdout))

    def ask(self, service: str, begin: int | None = None, end: int | None = None,
            shown: bool = True) -> Json:
        """Times are seconds since 1970. Without them it is the last 15 minutes."""
        question = {"query": f'{{service="{service}"}}'}
        if begin and end:
            question |= {"from": f"@{begin}", "to": f"@{end}"}
        url = f"{self.url}/api/query"
        if shown:
            commands.show(["curl", "-G", url, *(word for key, value in question.items()
                                                for word in ("-d", f"{key}={value}"))])
        try:
            with urllib.request.urlopen(f"{url}?{urlencode(question)}", timeout=60) as reply:
                return dict(json.load(reply))
        except urllib.error.HTTPError as error:
            raise LabError(f"the server answered {error.code}: {error.read().decode()}") from error


def url_of(server: Running) -> str:
    deadline = time.monotonic() + 30
    while not (found := re.search(r"(http://127\.0\.0\.1:\d+)\D", "".join(server.so_far()))):
        if server.process.poll() is not None or time.monotonic() > deadline:
            raise LabError(f"cst serve did not start:\n{server.so_far()[1].rstrip()}")
        time.sleep(0.02)
    return found[1]


@contextlib.contextmanager
def serving(lab: Lab) -> Iterator[Server]:
    """Begins with no data and no symbols. Nothing that the lab starts talks to another machine."""
    os.environ.pop("DEBUGINFOD_URLS", None)
    os.environ["no_proxy"] = "*"
    home = lab.directory / "server"
    (home / "symbols").mkdir(parents=True, exist_ok=True)
    for pattern in OWN_FILES:
        for path in home.glob(pattern):
            path.unlink()
    command: list[Word] = [CST, "serve", "--listen", "127.0.0.1:0", "--db", home / "fleet.db",
                           "--symbols", home / "symbols"]
    print(f"  $ {commands.spell(command)} &", flush=True)
    with commands.started(command) as running:
        yield Server(lab, url_of(running), home / "symbols", command)
        running.process.terminate()
        running.wait(status=None)
