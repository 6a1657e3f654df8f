"""Samples programs that the distribution built, and judges their stacks without cst's help."""
import os
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from .formats import read_folded, read_json
from .redis import Redis
from .stage import REPO

PYTHON = "/usr/bin/python3"


@dataclass
class Sampled:
    stacks: Counter
    summary: dict
    user_s: float  # CPU time, as the program itself was told by the kernel
    system_s: float


def sample_command(user, event, options):
    return [user.bin / "cst", "sample", "-e", event, *options, "-o", "out.folded",
            "--summary", "summary.json", "--"]


def _results(user, cpu_seconds):
    return Sampled(read_folded(user.dir / "out.folded"), read_json(user.dir / "summary.json"),
                   *cpu_seconds)


def copy_program(user, name):
    """A copy of tests/programs/NAME that the user can read."""
    return Path(shutil.copy(REPO / "tests/programs" / name, user.dir))


def python_command(user, cpu_s):
    if not os.path.exists(PYTHON):
        pytest.skip(f"there is no {PYTHON}")
    return [PYTHON, copy_program(user, "python_work.py"), cpu_s]


def run_python(user, cpu_s, wrapper):
    """Runs it under `wrapper`, and returns its user and system time."""
    report = read_json(user.run(*wrapper, *python_command(user, cpu_s), timeout=300).stdout)
    return report["user_s"], report["system_s"]


def run_redis(user, cpu_s, wrapper):
    redis = Redis(user)
    redis.start(*wrapper)
    while sum(cpu_seconds := redis.cpu_seconds()) < cpu_s:
        redis.load(4000)
    redis.stop()
    redis.program.unlink()
    return cpu_seconds


def sample_python(user, cpu_s, event="cpu-clock", options=()):
    return _results(user, run_python(user, cpu_s, sample_command(user, event, options)))


def sample_redis(user, cpu_s, event="cpu-clock", options=()):
    return _results(user, run_redis(user, cpu_s, sample_command(user, event, options)))


def entry_points(user, program):
    """The names of the frames in which threads begin.

    libc's is `clone3` only where its debug symbols are installed, so it is learnt from a thread
    whose function is known to be called by start_thread, and that by the entry point."""
    user.cst("sample", "-o", "entry.folded", "--", program("thread_entry"))
    [below] = {stack[1:stack.index("thread_function")]
               for stack in read_folded(user.dir / "entry.folded") if "thread_function" in stack}
    assert len(below) == 2 and below[0] != below[1] and not below[0].startswith("["), below
    return {"_start", below[0]}


def not_whole(stacks, entries):
    """The stacks whose root frame is not one of `entries`."""
    return Counter({stack: count for stack, count in stacks.items()
                    if len(stack) < 2 or stack[1] not in entries})


def whole_share(stacks, entries):
    return 1 - sum(not_whole(stacks, entries).values()) / sum(stacks.values())
