"""Runs commands as one user, in a work directory of that user's."""
import os
import shutil
from pathlib import Path

import pytest

from .needs import need_program
from .process import TIMEOUT_S, Process, wait_until
from .stage import REPO

NOBODY = 65534
# Python's readline exports LINES and COLUMNS, which would keep ncurses from following a resize.
NOT_INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "DEBUGINFOD_URLS", "LINES", "COLUMNS")


def _has_left(launcher, pid):
    # The command line is empty during an exec, and is set after the new credentials.
    first_word = Path(f"/proc/{pid}/cmdline").read_bytes().partition(b"\0")[0]
    return os.fsdecode(first_word) not in ("", launcher)


class User:
    def __init__(self, stage, uid):
        self.uid, self.is_root = uid, uid == 0
        self.tree = stage.tree
        self.bin = stage.tree / "bin"
        self.cyclelab = stage.tree / "labs/cyclelab/bin/cyclelab"
        self.stage, self._processes, self._prefix = stage, [], []
        if uid != os.geteuid():
            self._prefix = [need_program("setpriv"), f"--reuid={uid}", f"--regid={uid}",
                            "--clear-groups"]
        self.dir = stage.new_directory()
        os.chown(self.dir, uid, -1)

    def start(self, *argv, **options):
        """Returns once the process is the command, so that its user may attach to it at once."""
        process = self._launch(*argv, **options)
        # Until its exec, setpriv is root's, or is not dumpable and keeps root's capabilities.
        if self._prefix:
            wait_until(lambda: not process.running() or _has_left(self._prefix[0], process.pid),
                       "setpriv to start the command")
        return process

    def run(self, *argv, status=0, timeout=TIMEOUT_S, **options):
        __tracebackhide__ = True
        return self._launch(*argv, **options).wait(status, timeout)

    def start_cst(self, *arguments, **options):
        return self.start(self.bin / "cst", *arguments, **options)

    def cst(self, *arguments, **options):
        __tracebackhide__ = True
        return self.run(self.bin / "cst", *arguments, **options)

    def why_not(self, kind):
        """Why this user cannot open a software, hardware or tracepoint event; '' if they can."""
        result = self.run(self.stage.compile(REPO / "tests/support/probe.c"), kind, status=None)
        assert result.returncode in (0, 1), result
        return result.stderr.strip()

    def has_pmu(self):
        return not self.why_not("hardware")

    def has_tracepoints(self):
        return not self.why_not("tracepoint")

    def need_perf_event(self):
        self._need("software", "perf_event")

    def need_pmu(self):
        self._need("hardware", "hardware PMU")

    def need_tracepoints(self):
        self._need("tracepoint", "tracepoints")

    def close(self):
        for process in reversed(self._processes):
            process.close()
        shutil.rmtree(self.dir, ignore_errors=True)

    def _launch(self, *argv, env=None, cwd=None, **options):
        inherited = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
        inherited["HOME"] = self.dir
        if self._prefix:
            inherited.update(PATH="/usr/local/bin:/usr/bin:/bin", TMPDIR="/tmp")
        environment = {name: str(value) for name, value in {**inherited, **(env or {})}.items()
                       if value is not None}
        words = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in argv]
        process = Process(self._prefix + words, self.uid, env=environment, cwd=cwd or self.dir,
                          **options)
        self._processes.append(process)
        return process

    def _need(self, kind, what):
        __tracebackhide__ = True
        if reason := self.why_not(kind):
            pytest.skip(f"no {what} for uid {self.uid} ({reason})")
