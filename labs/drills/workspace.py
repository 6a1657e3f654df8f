"""A drill's directory, and the service that is built and run there."""
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from drills import DrillError, disguise
from drills.incident import Incident
from drills.program import TEMPLATES, compiler

HOME = Path("lab-results/drill")
PLAYER = "player-"  # the process that runs a real service and its client


def _compile(command: list[str], directory: Path, text: str = "") -> None:
    if not shutil.which(command[0]):
        raise DrillError(f"a drill needs a C compiler and binutils, and {command[0]} is not on the "
                         "PATH. On Debian and Ubuntu: sudo apt install gcc libc6-dev")
    result = subprocess.run(command, cwd=directory, input=text, capture_output=True, text=True,
                            errors="replace")
    if result.returncode != 0:
        raise DrillError(f"the service does not compile:\n{result.stderr.rstrip()}")


def build(incident: Incident, directory: Path, source: str | None = None) -> Path:
    """Without `source`, a stages.c that is already there is kept: it may hold the student's fix."""
    directory.mkdir(parents=True, exist_ok=True)
    if source is not None or not (directory / "stages.c").exists():
        (directory / "stages.c").write_text(disguise.source(incident) if source is None else source,
                                            encoding="utf-8")
    for name in ("service.h", "stages.h"):
        shutil.copyfile(TEMPLATES / name, directory / name)
    _compile([*compiler(incident), "-c", "stages.c"], directory)
    # Its other names become local, so that it cannot replace the clock by which it is timed.
    _compile(["objcopy", *(f"-G{name}" for name in disguise.exported(incident)), "stages.o"],
             directory)
    _compile([*compiler(incident), "-O2", "-foptimize-sibling-calls", "-c",
              str(TEMPLATES / "checks.c")], directory)
    _compile([*compiler(incident), "-DDRILL", f"-I{TEMPLATES}", "-o", incident.service,
              "-Wl,--wrap=fsync,--wrap=fdatasync", "stages.o", "checks.o",
              str(TEMPLATES / "service.c"), "-x", "c", "-"], directory, disguise.traffic(incident))
    for name in ("stages.o", "checks.o"):
        (directory / name).unlink()
    return (directory / incident.service).resolve()


def on_a_disk(directory: Path) -> Path:
    """Where the service keeps its unnamed files. In memory, a fault of the disk would be none."""
    for place in (directory, Path("/var/tmp"), Path(os.path.expanduser("~"))):
        system = subprocess.run(["stat", "-f", "-c", "%T", place], capture_output=True, text=True)
        if system.stdout.strip() not in ("tmpfs", "ramfs") and os.access(place, os.W_OK):
            return place
    print("No directory on a disk can be written here. A drill about a disk will show no fault.")
    return directory


def _birth(pid: int) -> str | None:
    """Tells a live process from a later one with the same pid."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None
    return None if fields[0] == b"Z" else f"{boot} {int(fields[19])}"


def remember(pid: int, role: str = "") -> None:
    """The service's process, or with a `role` another that belongs to the drill."""
    (HOME / f"{role}pid").write_text(f"{pid}\n")
    (HOME / f"{role}birth").write_text(_birth(pid) or "")


def running(role: str = "") -> int | None:
    try:
        pid, birth = int((HOME / f"{role}pid").read_text()), (HOME / f"{role}birth").read_text()
    except (OSError, ValueError):
        return None
    return pid if _birth(pid) == birth else None


def start(program: Path, seconds: float) -> int:
    log = program.with_name("service.log")
    with log.open("w") as output:
        service = subprocess.Popen([program, "--seconds", f"{seconds:g}"], stdout=output,
                                   stderr=output, stdin=subprocess.DEVNULL,
                                   cwd=on_a_disk(program.parent), start_new_session=True)
    remember(service.pid)
    time.sleep(0.2)
    if service.poll():
        raise DrillError(f"the service ended with status {service.returncode}: {log.read_text()}")
    return service.pid


def stop() -> bool:
    """Whether there was a service to stop. Its child processes die with it."""
    was_running = running() is not None
    for role, ending in ((PLAYER, signal.SIGTERM), ("", signal.SIGKILL)):
        if pid := running(role):
            os.kill(pid, ending)
            deadline = time.monotonic() + 15
            while running(role) and time.monotonic() < deadline:
                time.sleep(0.01)
        for name in ("pid", "birth"):
            (HOME / f"{role}{name}").unlink(missing_ok=True)
    return was_running


def measure(incident: Incident, source: str, directory: Path, seconds: float) -> dict[str, Any]:
    """Builds `source` afresh, with nothing else of the student's, and gives its own report."""
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        program = build(incident, Path(scratch), source)
        try:
            result = subprocess.run([program, "--seconds", f"{seconds:g}", "--report"],
                                    cwd=on_a_disk(directory), capture_output=True, text=True,
                                    errors="replace", timeout=seconds + 45)
        except subprocess.TimeoutExpired as error:
            raise DrillError("the service hangs: it did not end when its time was up") from error
    try:
        report: dict[str, Any] = json.loads(result.stdout[result.stdout.rindex('{"elapsed_us'):])
    except ValueError as error:
        raise DrillError(f"the service ended with status {result.returncode} and no report. "
                         f"{result.stderr[-500:]}") from error
    return report
