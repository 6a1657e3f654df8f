"""The ClickHouse store without a server around it, and a relay that can interrupt it."""
import collections
import contextlib
import http.client
import http.server
import os
import subprocess
import threading

import pytest

from .stage import REPO


class StoreError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Driver:
    """See tests/programs/shard_driver.c."""

    def __init__(self, popen):
        self.popen, self.notes = popen, []
        self._answer()

    def _answer(self):
        lines = []
        while not (line := self.popen.stdout.readline()).startswith("= "):
            if not line:
                raise StoreError(None, "it ended")
            lines.append(line.strip())
        _, result, code, message = line.split(" ", 3)
        if int(result) < 0:
            raise StoreError(int(code), message)
        self.notes = [line for line in lines if line.startswith("# ")]
        return [line.split() for line in lines if line not in self.notes]

    def ask(self, *words):
        print(*words, file=self.popen.stdin, flush=True)
        return self._answer()

    def put(self, key, start, samples=1, host="h", function="f", seconds=10):
        self.ask("put", key, start, seconds, host, function, samples)

    def buckets(self, by_host=True, start=0, end=2**32):
        """Samples by (start, width, host, stack)."""
        sums = collections.Counter()
        for first, width, host, stack, samples, weight in self.ask("read", +by_host, start, end):
            assert int(weight) == int(samples) * 50_000_000
            sums[int(first), int(width), host, stack] += int(samples)
        return sums

    def total(self, by_host=True):
        return int(self.ask("scan", +by_host, 0, 2**32)[0][1])


@pytest.fixture
def driver(program):
    """A function that opens a store on some URLs, in a process of its own."""
    archives = [REPO / f"build/release/lib{name}.a" for name in ("fleet", "profile", "base")]
    if subprocess.run(["pkg-config", "libcurl"], check=False).returncode:
        pytest.skip("libcurl is not installed")
    path = program("shard_driver", *archives, "-lcurl", "-ljansson", "-lm")
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    with contextlib.ExitStack() as stack:
        def start(*urls):
            popen = stack.enter_context(subprocess.Popen(
                [path, *urls], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env))
            stack.callback(popen.kill)
            return Driver(popen)
        yield start


class Relay(http.server.ThreadingHTTPServer):
    """Passes requests to a shard. Before each, `before(text)` is called with its URL and body."""

    def __init__(self, shard):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.shard, self.before = shard, lambda text: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relaying(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.before(self.path + body.decode("latin-1"))
        link = http.client.HTTPConnection("127.0.0.1", self.server.shard.port)
        with contextlib.closing(link), contextlib.suppress(ConnectionError):
            link.request("POST", self.path, body, {"Content-Type": self.headers["Content-Type"]})
            answer = link.getresponse()
            content = answer.read()
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
