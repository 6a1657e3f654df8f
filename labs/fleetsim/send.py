"""Sends a fleet's uploads to a server on this machine, over several connections at once."""

import hashlib
import http.client
import ipaddress
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from . import pprof
from .cases import Case
from .fleet import Fleet, Upload, uploads_of

CONNECTIONS = 16  # the server lets uploads that arrive together share a commit
COARSE_BUCKET_SECONDS = 300
ROOT_FRAMES = ("simulated_main", "handle_request")


class SendError(Exception):
    """The server cannot be reached, or refused an upload."""


@dataclass
class Sent:
    """What the server acknowledged. Times are seconds since 1970."""
    begin: int
    end: int
    uploads: int = 0
    counts: Counter[str] = field(default_factory=Counter)


def loopback_address(url: str) -> tuple[str, int]:
    """Made-up data must not end up in a server that others rely on."""
    try:
        parts = urlsplit(url)
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
        if (parts.scheme == "http" and parts.port and parts.path in ("", "/")
                and ipaddress.ip_address(host).is_loopback):
            return host, parts.port
    except ValueError:
        pass
    raise SendError(f"{url!r} is not a server on loopback, such as http://127.0.0.1:4040")


def post(connection: http.client.HTTPConnection, fleet: Fleet, upload: Upload, start: int) -> None:
    labels = ",".join(f"{key}={value}" for key, value in upload.labels.items())
    path = "/ingest?" + urlencode({"name": f"{fleet.service}.cpu{{{labels}}}", "format": "pprof",
                                   "from": start + upload.begin, "until": start + upload.end})
    body = pprof.encode({(*ROOT_FRAMES, name): count for name, count in upload.counts.items()},
                        fleet.period_ms * 1_000_000)
    key = hashlib.sha256(path.encode() + body).hexdigest()[:32]
    connection.request("POST", path, body, {"Idempotency-Key": key})
    reply = connection.getresponse()
    text = reply.read().decode(errors="replace").strip()
    if reply.status != 200:
        raise SendError(f"the server answered {reply.status}: {text[:300]}")


class Sending:
    """The uploads that are left, shared by the connections. The first failure stops them all."""

    def __init__(self, uploads: Iterator[Upload], sent: Sent) -> None:
        self.uploads, self.sent = uploads, sent
        self.lock, self.stopped = threading.Lock(), threading.Event()

    def take(self) -> Upload | None:
        with self.lock:
            return None if self.stopped.is_set() else next(self.uploads, None)

    def work(self, address: tuple[str, int], fleet: Fleet) -> None:
        try:
            with closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
                while upload := self.take():
                    post(connection, fleet, upload, self.sent.begin)
                    with self.lock:
                        self.sent.uploads += 1
                        self.sent.counts.update(upload.counts)
        finally:
            self.stopped.set()


def latest_start(case: Case) -> int:
    """So that the case is over by now, and begins where a 5-minute bucket does."""
    return (int(time.time()) - case.seconds) // COARSE_BUCKET_SECONDS * COARSE_BUCKET_SECONDS


def send(url: str, case: Case, fleet: Fleet, start: int | None = None) -> Sent:
    """As fast as the server takes it. What is sent again with the same start counts once."""
    address = loopback_address(url)
    start = latest_start(case) if start is None else start
    sending = Sending(uploads_of(case, fleet), Sent(start, start + case.seconds))
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        try:
            for worker in [pool.submit(sending.work, address, fleet) for _ in range(CONNECTIONS)]:
                worker.result()
        except (OSError, http.client.HTTPException) as error:
            raise SendError(f"cannot send to {url}: {error}. Is `cst serve` running?") from error
        finally:
            sending.stopped.set()
    return sending.sent
