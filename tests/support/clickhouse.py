"""Two real ClickHouse shards on loopback, from Debian's package.

    def test_something(clickhouse):
        urls = clickhouse.new_urls()      # of an empty database, one for each `--clickhouse`
        with clickhouse.shards[1].stopped():
            ...

The `clickhouse` fixture starts them once for the whole run, or skips with the reason.
"""
import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from .process import Process, wait_until
from .stage import REPO

CACHE = REPO / "build/clickhouse"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def need_clickhouse():
    """The path of the server's program."""
    if installed := shutil.which("clickhouse-server"):
        return installed
    done = subprocess.run(["bash", REPO / "scripts/fetch_clickhouse.sh", CACHE],
                          capture_output=True, text=True, timeout=120, check=False)
    if done.returncode:
        pytest.skip(f"no ClickHouse server: {done.stderr.strip()[-300:]}")
    return str(CACHE / "clickhouse-server")


class Shard:
    def __init__(self, program, directory):
        self._program, self.directory, self.process = program, directory, None
        # Bound and never listening: it keeps the port ours while the shard is stopped.
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind(("127.0.0.1", 0))
        self.port = self._holder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        directory.mkdir()
        template = Path(__file__).with_name("clickhouse.xml").read_text()
        (directory / "config.xml").write_text(template.format(port=self.port))

    def launch(self):
        self.process = Process([self._program, f"--config-file={self.directory}/config.xml"],
                               os.geteuid(), cwd=self.directory)

    def wait_ready(self):
        def answers():
            assert self.process.running(), self.process.stdout + self.process.stderr
            with contextlib.suppress(OSError):
                return self.sql("SELECT 1")
        wait_until(answers, "ClickHouse to start")

    def start(self):
        self.launch()
        self.wait_ready()

    def kill(self):
        if self.process:
            self.process.popen.kill()
            self.process.popen.wait()

    @contextlib.contextmanager
    def stopped(self):
        """Kills it with SIGKILL, and starts it again afterwards."""
        self.kill()
        try:
            yield
        finally:
            self.start()

    def sql(self, statement):
        """The answer, as tab-separated text."""
        try:
            with DIRECT.open(self.url, statement.encode(), timeout=120) as answer:
                return answer.read().decode().strip()
        except urllib.error.HTTPError as refusal:
            raise AssertionError(refusal.read().decode(errors="replace")) from None

    def close(self):
        self.kill()
        self._holder.close()


class Cluster:
    def __init__(self, shards):
        self.shards = shards
        self.database = None  # of the last new_urls()
        self._numbers = itertools.count()

    def new_urls(self):
        self.database = f"test{next(self._numbers)}"
        return [f"{shard.url}?database={self.database}" for shard in self.shards]


def _scratch():
    """Each insert makes dozens of files, which some disks take minutes to delete."""
    roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**31
    return tempfile.TemporaryDirectory(prefix="cst-shards-", dir="/dev/shm" if roomy else None)


@pytest.fixture(scope="session")
def clickhouse():
    program = need_clickhouse()
    with _scratch() as top, contextlib.ExitStack() as stack:
        shards = [stack.enter_context(contextlib.closing(Shard(program, Path(top) / name)))
                  for name in "ab"]
        for shard in shards:
            shard.launch()
        for shard in shards:
            shard.wait_ready()
        yield Cluster(shards)
