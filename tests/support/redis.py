"""The distribution's Redis, on a unix socket in a user's directory, and redis-benchmark to load it.

    redis = Redis(user)
    server = redis.start()                  # or under a tool: redis.start(cst, "sample", "--")
    redis.load(20000)                       # or in the background: redis.start_load()
    redis.stop()

Whatever is still running is killed when the test ends.
"""
import re
import shutil
import socket

from .needs import need_program
from .process import wait_until

COMMANDS = "set,get,incr,lpush,lpop,sadd,hset,zadd"


class Redis:
    def __init__(self, user):
        self._user, self._process = user, None
        self._benchmark = need_program("redis-benchmark")
        self.socket = user.dir / "redis.sock"
        # Debian has one binary, which looks at the name it was run by. The package that holds
        # only the link named redis-server would start a service.
        self.program = user.dir / "redis-server"
        self.program.symlink_to(shutil.which("redis-server") or need_program("redis-check-rdb"))

    def start(self, *wrapper):
        """Returns the Process, which is the wrapper's if there is one, once Redis answers."""
        self._process = self._user.start(*wrapper, self.program, "--port", 0, "--unixsocket",
                                         self.socket, "--save", "", "--appendonly", "no",
                                         "--enable-debug-command", "yes")

        def ready():
            assert self._process.running(), self._process.stdout + self._process.stderr
            try:
                return self.ask("PING") == "+PONG\r\n"
            except (FileNotFoundError, ConnectionRefusedError):
                return False
        wait_until(ready, "Redis to listen")
        return self._process

    def ask(self, command):
        """The raw reply to one command."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(str(self.socket))
            connection.sendall(command.encode() + b"\r\n")
            with connection.makefile("rb") as replies:
                reply = replies.readline()
                if reply.startswith(b"$"):
                    reply += replies.read(max(0, int(reply[1:])))
                return reply.decode()

    def cpu_seconds(self):
        """(user, system) so far, by Redis's own getrusage."""
        info = self.ask("INFO cpu")
        return tuple(float(re.search(rf"used_cpu_{mode}:([0-9.]+)", info)[1])
                     for mode in ("user", "sys"))

    def requests_served(self):
        return int(re.search(r"total_commands_processed:(\d+)", self.ask("INFO stats"))[1])

    def start_load(self, requests=None, commands=COMMANDS, pipeline=1, wrapper=()):
        """Sends each command `requests` times; with None, goes on until the test ends."""
        return self._user.start(*wrapper, self._benchmark, "-s", self.socket, "-q", "-r", 10000,
                                "-t", commands, "-P", pipeline,
                                *(["-n", requests] if requests else ["-n", 5000, "-l"]))

    def load(self, requests, **options):
        return self.start_load(requests, **options).wait(timeout=300)

    def stop(self):
        self.ask("SHUTDOWN NOSAVE")
        return self._process.wait()
