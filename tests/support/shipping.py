"""The agent's shipper by itself (tests/programs/ship.c), and a server that fails on demand."""
import http.server
import ssl
import subprocess
import threading
import time
import urllib.parse
from dataclasses import dataclass

from .process import wait_until
from .stage import REPO

PLAIN_ENVIRONMENT = {"no_proxy": "*", "XDG_STATE_HOME": None, "STATE_DIRECTORY": None}


def ship_program(program):
    libraries = [REPO / f"build/release/{name}.a" for name in ("tool-agent", "libfleet", "libbase")]
    return program("ship", *libraries, "-lcurl", "-ljansson", "-lm")


def body_of(samples, size=100):
    return f"{samples} ".encode().ljust(size, b"x")


class Ship:
    """One run of the shipper. Each upload also reports one lost sample."""

    def __init__(self, user, path, url, spool="spool", limit=0, patience_ms=30000, env=None,
                 prefix=()):
        self.dir, self.puts = user.dir, 0
        self.process = user.start(*prefix, path, url, spool, limit, patience_ms,
                                  env={**PLAIN_ENVIRONMENT, **(env or {})}, stdin=subprocess.PIPE)

    def put(self, *counts, size=100, body=None):
        """Returns once shipper_put has, for an upload of each number of samples."""
        for samples in counts:
            name = f"body{samples}"
            (self.dir / name).write_bytes(body or body_of(samples, size))
            self.process.popen.stdin.write(f"{samples} {name}\n".encode())
        self.process.popen.stdin.flush()
        self.puts += len(counts)
        wait_until(lambda: self.process.stdout.splitlines().count("put") == self.puts
                   or not self.process.running(), "the uploads to be put")
        assert self.process.running(), self.process.stdout

    def stop(self):
        """Gives shipper_stop's totals."""
        self.process.popen.stdin.close()
        words = self.process.wait().stdout.splitlines()[-1].split()
        return dict(zip(words[::2], map(int, words[1::2])))

    def kill(self):
        self.process.kill()
        self.process.popen.stdin.close()


@dataclass
class Try:
    query: dict
    headers: dict
    body: bytes
    time: float

    @property
    def key(self):
        return self.headers["Idempotency-Key"]

    @property
    def samples(self):
        return int(self.body.split()[0]) if self.body else 0


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size or "Idempotency-Key" not in self.headers:
            return
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        attempt = Try(query, dict(self.headers), body, time.monotonic())
        mock = self.server.mock
        with mock.lock:
            action = mock.decide(attempt)
            if action in (200, "swallow", "hang"):
                mock.kept.setdefault(attempt.key, attempt)
            mock.tries.append(attempt)
        if action == "hang":
            mock.closing.wait()
        if not isinstance(action, str):
            self.answer(*(action if isinstance(action, tuple) else (action, {})))

    def answer(self, status, headers):
        body = b'{"error": "the mock says no"}'
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mock:
    """Counts each key once. `decide` gives a status, (status, headers), "cut" (no answer),
    "swallow" (kept, and no answer) or "hang" (kept, and the connection stays open)."""

    def __init__(self, certificate=None):
        self.decide, self.tries, self.kept = lambda _: 200, [], {}
        self.lock, self.closing = threading.Lock(), threading.Event()
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.mock, self._server.handle_error = self, lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def always(self, action):
        self.decide = lambda _: action

    def wait_for_tries(self, count):
        wait_until(lambda: len(self.tries) >= count, f"{count} tries")

    @property
    def stored(self):
        return [kept.samples for kept in list(self.kept.values()) if kept.body]

    def sum_of(self, header):
        return sum(int(kept.headers[f"X-Cst-{header}"]) for kept in list(self.kept.values()))

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
