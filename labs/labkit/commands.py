"""Runs commands, and shows them in a form that can be pasted into a shell."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import LabError

Word = str | Path | int | float
Command = Sequence[Word]


@dataclass(frozen=True)
class Output:
    stdout: str
    stderr: str
    status: int


def short_path(path: Path) -> str:
    """Relative to the working directory, if it is inside."""
    here = Path.cwd()
    return f"./{path.relative_to(here)}" if path.is_relative_to(here) else str(path)


def spell(command: Command) -> str:
    words = [short_path(word) if isinstance(word, Path) else str(word) for word in command]
    return shlex.join(word.replace(f"={Path.cwd()}/", "=./") for word in words)


def show(command: Command) -> None:
    print(f"  $ {spell(command)}", flush=True)


class Running:
    """A command in a process group of its own, so that its children end with it."""

    def __init__(self, command: Command) -> None:
        self.name = Path(str(command[0])).name
        self._streams = [tempfile.TemporaryFile("a+b") for _ in ("stdout", "stderr")]
        try:
            self.process = subprocess.Popen(
                [str(word) for word in command], stdin=subprocess.DEVNULL,
                stdout=self._streams[0], stderr=self._streams[1], preexec_fn=os.setpgrp)
        except FileNotFoundError as error:
            remedy = "Run `make`" if os.sep in str(command[0]) else "Install it"
            raise LabError(f"{command[0]} is missing. {remedy}.") from error
        except OSError as error:
            raise LabError(f"cannot run {self.name}: {error}") from error

    def so_far(self) -> tuple[str, str]:
        """What it has written to stdout and to stderr."""
        files = [stream.fileno() for stream in self._streams]
        out, err = (os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace") for fd in files)
        return out, err

    def wait(self, status: int | None = 0, timeout_seconds: float = 120) -> Output:
        """Any other status, unless None is given, is a LabError with the command's own message."""
        try:
            ended_with = self.process.wait(timeout_seconds)
        except subprocess.TimeoutExpired as error:
            raise LabError(f"{self.name} did not end within {timeout_seconds:g} s") from error
        output = Output(*self.so_far(), ended_with)
        if status not in (None, ended_with):
            raise LabError(f"{self.name} ended with status {ended_with}:\n{output.stderr.rstrip()}")
        return output

    def close(self) -> None:
        # Once the leader has been reaped and its group is empty, the number may be another's.
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        for stream in self._streams:
            stream.close()


@contextlib.contextmanager
def started(command: Command) -> Iterator[Running]:
    """Runs a command in the background. Leaving the block, also by Ctrl-C, ends it."""
    with contextlib.closing(Running(command)) as running:
        yield running


def capture(command: Command, status: int | None = 0, timeout_seconds: float = 120) -> Output:
    with started(command) as running:
        return running.wait(status, timeout_seconds)


def run(command: Command, timeout_seconds: float = 120) -> str:
    """Returns the command's output. Any failure is a LabError with the command's own message."""
    return capture(command, 0, timeout_seconds).stdout
