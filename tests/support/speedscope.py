"""Reads a profile with speedscope's own importer, which npm installs under build/ on first use."""
import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from .needs import need_program
from .stage import REPO

VERSION = "1.25.0"
PREFIX = REPO / "build" / f"speedscope-{VERSION}"
RELEASE = PREFIX / "node_modules/speedscope/dist/release"


def _install():
    PREFIX.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        [need_program("npm"), "install", "--prefix", PREFIX, "--no-save", "--ignore-scripts",
         "--no-audit", "--no-fund", "--fetch-retries=0", "--fetch-timeout=30000",
         f"speedscope@{VERSION}"], capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"npm cannot install speedscope: {done.stderr.strip()[:200]}")


def read_with_speedscope(path):
    """The unit, and a Counter from (root, ..., leaf) to its weight."""
    node = need_program("node")
    if not RELEASE.exists():
        _install()
    [bundle] = RELEASE.glob("speedscope-*.js")
    done = subprocess.run([node, Path(__file__).with_name("speedscope_import.js"), bundle, path],
                          capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr[-2000:]
    imported = json.loads(done.stdout)
    stacks = Counter()
    for names, weight in imported["stacks"]:
        stacks[tuple(names)] += weight
    return imported["unit"], stacks
