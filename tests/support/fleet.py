"""A real `cst serve` on loopback, and a client for it. tests/conftest.py has the fixtures.

    def test_it_adds_up(server):            # runs once on each store
        at = minutes_ago(5)
        server.upload({"main;parse": 3}, "shop.cpu{host=a}", at)
        assert server.folded('{service="shop"}', at, at + 10) == {"main;parse": 30_000_000}

`serve(*options)` starts one on SQLite, and `serve_on_store(*options)` on each store in turn.
Times are seconds since 1970, or strings that are passed as they are.
"""
import gzip
import http.client
import json
import re
import signal
import ssl
import time
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

# Nothing that a test starts may look beyond this machine.
OFFLINE = dict.fromkeys(["DEBUGINFOD_URLS", "http_proxy", "https_proxy", "all_proxy",
                         "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"])


def minutes_ago(minutes, multiple_of=10):
    """The start of a bucket."""
    return int(time.time() - 60 * minutes) // multiple_of * multiple_of


def moment(when):
    return when if when is None or isinstance(when, str) else f"@{when}"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]


class Server:
    """Has .url, .port, .process, .db (None on ClickHouse) and .store ("sqlite", "clickhouse")."""

    def __init__(self, user, *options, db="fleet.db", token=None, ca_file=None, env=None,
                 host="127.0.0.1", **popen_options):
        self.host = host
        self.user, self.token, self.ca_file, self.port = user, token, ca_file, 0
        self.store = "clickhouse" if "--clickhouse" in options else "sqlite"
        self.db = user.dir / db if self.store == "sqlite" else None
        self.options = [*options, *(["--db", self.db] if self.db else [])]
        if token and "--token-file" not in options:
            (user.dir / "token").write_text(token + "\n")
            self.options += ["--token-file", user.dir / "token"]
        self._how = {"env": {**OFFLINE, **(env or {})}, **popen_options}
        self.start()

    def start(self):
        """After stop() or kill(), it comes back on the same port."""
        self.process = self.user.start_cst("serve", "--listen", f"{self.host}:{self.port}",
                                           *self.options, **self._how)
        self.process.wait_for_output("Listening on")
        self.url = re.search(r"Listening on (\S+)", self.process.stdout)[1]
        self.port = urlsplit(self.url).port

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait()

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait(status=-signal.SIGKILL)

    def connect(self):
        if self.url.startswith("https"):
            return http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=60,
                context=ssl.create_default_context(cafile=self.ca_file))
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def request(self, method, path, parameters=None, body=None, headers=None, status=200):
        """Fails unless the reply has `status` (None for any). A None value is left out."""
        __tracebackhide__ = True
        given = {key: value for key, value in (parameters or {}).items() if value is not None}
        headers = {"Authorization": self.token and f"Bearer {self.token}", **(headers or {})}
        connection = self.connect()
        try:
            connection.request(method, path + (f"?{urlencode(given)}" if given else ""), body,
                               {key: value for key, value in headers.items() if value is not None})
            answer = connection.getresponse()
            reply = Reply(answer.status, answer.headers, answer.read())
        finally:
            connection.close()
        if reply.body and reply.headers["Content-Encoding"] == "gzip":
            reply.body = gzip.decompress(reply.body)
        assert status in (None, reply.status), f"{method} {path}: {reply.status} {reply.body[:999]}"
        return reply

    def get(self, path, status=200, headers=None, **parameters):
        """`from_` stands for the parameter `from`."""
        parameters = {key.rstrip("_"): value for key, value in parameters.items()}
        return self.request("GET", path, parameters, headers=headers, status=status)

    def upload(self, body, name="app.cpu", start=None, seconds=10, key=None, headers=None,
               status=200, **parameters):
        """`body` is {stack: samples}, text or bytes. Parameters are such as format="pprof"."""
        if isinstance(body, dict):
            body = "".join(f"{stack} {count}\n" for stack, count in body.items())
        start = minutes_ago(1) if start is None else start
        until = None if isinstance(start, str) else start + seconds
        return self.request("POST", "/ingest",
                            {"name": name, "from": start, "until": until, **parameters},
                            body.encode() if isinstance(body, str) else body,
                            {"Idempotency-Key": key, **(headers or {})}, status)

    def query(self, selector=None, start=None, end=None, **parameters):
        """The JSON of /api/query."""
        return self.get("/api/query", query=selector, from_=moment(start), to=moment(end),
                        **parameters).json

    def folded(self, selector=None, start=None, end=None, **parameters):
        """{stack: weight}. The weight of CPU time is nanoseconds."""
        text = self.get("/api/profile", query=selector, from_=moment(start), to=moment(end),
                        format="folded", weights=1, **parameters).body.decode()
        return {stack: int(weight) for stack, _, weight in
                (line.rpartition(" ") for line in text.split("\n") if line)}

    def status(self):
        return self.get("/api/status").json
