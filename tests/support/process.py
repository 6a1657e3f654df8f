"""One command in a session of its own, so that all it starts can be found and ended by pid."""
import contextlib
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_S = 60


def wait_until(condition, what="the condition", timeout=TIMEOUT_S):
    """Polls `condition`, and returns its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.005)
    return value


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Result:
    argv: list
    returncode: int  # -N if signal N killed it
    stdout: str
    stderr: str
    elapsed_s: float

    def __str__(self):
        return (f"{shlex.join(self.argv)}\nexit status {self.returncode}\n"
                f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}")


def _capture_file(uid):
    # A file never fills up as a pipe does, and its owner may open it again as /dev/stdout.
    file = tempfile.TemporaryFile("a+b")
    os.fchown(file.fileno(), uid, -1)
    return file


def _captured(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def _restore_signals():
    # A shell's background job ignores these, and would pass that on to the command under test.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


class Process:
    def __init__(self, argv, uid, input=None, **popen_options):
        self.argv = argv
        self._out, self._err = _capture_file(uid), _capture_file(uid)
        _restore_signals()
        with tempfile.TemporaryFile() as stdin:
            stdin.write(input.encode() if isinstance(input, str) else input or b"")
            stdin.seek(0)
            streams = {"stdin": stdin, "stdout": self._out, "stderr": self._err}
            self._started = time.perf_counter()
            self.popen = subprocess.Popen(argv, start_new_session=True,
                                          **{**streams, **popen_options})
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return _captured(self._out)

    @property
    def stderr(self):
        return _captured(self._err)

    def running(self):
        return self.popen.poll() is None

    def send_signal(self, number):
        self.popen.send_signal(number)

    def press_ctrl_c(self):
        """Interrupts the whole process group, as a terminal does."""
        os.killpg(self.pid, signal.SIGINT)

    def wait_for_output(self, text, timeout=TIMEOUT_S):
        def seen():
            running = self.running()
            found = text in self.stdout or text in self.stderr
            assert found or running, f"ended without printing {text!r}: {self._result()}"
            return found
        wait_until(seen, f"{self.argv[0]} to print {text!r}", timeout)

    def wait_for_threads(self, count):
        wait_until(lambda: len(os.listdir(f"/proc/{self.pid}/task")) >= count,
                   f"{self.argv[0]} to have {count} threads")

    def wait_until_asleep_in(self, call):
        """`call` is part of the name of the kernel function that holds the main thread."""
        wait_until(lambda: call in Path(f"/proc/{self.pid}/wchan").read_text(),
                   f"{self.argv[0]} to sleep in {call}")

    def wait(self, status=0, timeout=TIMEOUT_S):
        """Waits for the end, which must come with `status` unless that is None."""
        __tracebackhide__ = True
        if not self._ends_within(timeout):
            self.kill()
            raise AssertionError(f"still running after {timeout} s: {self._result()}")
        result = self._result()
        assert status in (None, result.returncode), f"expected exit status {status}: {result}"
        return result

    def members(self, helpers=False):
        """The pids of the command and its descendants that are alive, orphans included."""
        pids = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if os.getsid(int(name)) == self.pid:
                    stat = Path("/proc", name, "stat").read_bytes()
                    if stat.rpartition(b") ")[2][:1] != b"Z" and (
                            helpers or b"(signal-relay)" not in stat):
                        pids.append(int(name))
        return pids

    def kill(self):
        if not self.running() and Path("/proc", str(self.pid)).exists():
            return  # The kernel reuses a pid only once its session is empty.
        self.popen.kill()
        self.popen.wait()

        def all_gone():
            pids = self.members(helpers=True)
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids
        wait_until(all_gone, f"the children of {self.argv[0]} to die")

    def close(self):
        self.kill()
        self._out.close()
        self._err.close()

    def _ends_within(self, timeout):
        # Popen.wait polls when given a timeout, which would blur elapsed_s.
        if self.running():
            fd = os.pidfd_open(self.pid)
            waiter = select.poll()
            waiter.register(fd, select.POLLIN)
            waiter.poll(timeout * 1000)
            os.close(fd)
        return not self.running()

    def _result(self):
        elapsed_s = time.perf_counter() - self._started
        return Result(self.argv, self.popen.returncode, self.stdout, self.stderr, elapsed_s)
