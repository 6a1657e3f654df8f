"""The two tools that stay on for days do not grow while threads, children and stalls come and go.

SOAK_MINUTES sets the length. The first third is the warm-up. In the other 20 of the default 30
minutes there are 36,000 tasks, so a leak of some 50 bytes for each would be caught.
"""
import os
import re
import signal
import statistics
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from support import read_json
from support.fleet import OFFLINE

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
READINGS = 90
ALLOWED_KIB = 1536
ALLOWED_DESCRIPTORS = 8  # those of the tasks that happen to be alive


def reading(tool):
    """Its own memory in KiB, without the files and rings that it maps, and its descriptors."""
    assert tool.running(), tool.stderr
    status = Path(f"/proc/{tool.pid}/status").read_text()
    return (sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", status))),
            len(os.listdir(f"/proc/{tool.pid}/fd")))


def open_files(tool):
    files = Counter()
    for link in Path(f"/proc/{tool.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            files[os.readlink(link)] += 1
    return files


def warm_and_last(series):
    """Medians of nine readings, so that one taken during an upload decides nothing."""
    return statistics.median(series[READINGS // 3:][:9]), statistics.median(series[-9:])


def cpu_seconds(pid):
    """With that of its ended threads and children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def test_memory_and_descriptors_stay_flat(me, program, figure):
    me.need_perf_event()
    workload = me.start(program("comings"))
    tools = {"agent": me.start_cst("agent", "--db", "fleet.db", "--summary", "agent.json",
                                   "-p", workload.pid, env=OFFLINE),
             "trace --stalls": me.start_cst("trace", "--stalls", "100ms", "-o", "stalls.jsonl",
                                            "-p", workload.pid, env=OFFLINE)}
    readings = {name: [] for name in tools}
    warm_files = {}
    for number in range(READINGS):
        time.sleep(60 * MINUTES / READINGS)
        for name, tool in tools.items():
            readings[name].append(reading(tool))
            if number == READINGS // 3:
                warm_files[name] = open_files(tool)
    figure("the workload", f"{100 * cpu_seconds(workload.pid) / (60 * MINUTES):.1f}% of a CPU "
                           f"for {MINUTES:g} minutes")

    growth = {}
    for name, tool in tools.items():
        memory, descriptors = zip(*readings[name])
        (warm_kib, last_kib), (warm_fds, last_fds) = map(warm_and_last, (memory, descriptors))
        figure(f"{name}: after the warm-up, and at the end",
               f"{warm_kib:,} and {last_kib:,} KiB; {warm_fds} and {last_fds} descriptors")
        figure(f"{name}: KiB at each tenth of the run", " ".join(map(str, memory[8::9])))
        figure(f"{name}: opened since the warm-up",
               ", ".join((open_files(tool) - warm_files[name]).elements()) or "nothing")
        growth[name] = last_kib - warm_kib, last_fds - warm_fds
        tool.send_signal(signal.SIGTERM)
        assert tool.wait(status=None).returncode in (0, 128 + signal.SIGTERM), tool.stderr

    # A tool that had stopped watching would be flat too.
    stored = read_json(me.dir / "agent.json")["stored"]
    with open(me.dir / "stalls.jsonl") as lines:
        stalls = sum(1 for _ in lines)
    figure("seen meanwhile", f"{stored:,} samples, {stalls:,} stalls")
    assert stored >= 6 * MINUTES and stalls >= 600 * MINUTES
    for name, (kib, descriptors) in growth.items():
        assert kib <= ALLOWED_KIB and descriptors <= ALLOWED_DESCRIPTORS, name
