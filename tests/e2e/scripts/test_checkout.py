"""The labs, in a clone made as Git for Windows makes it, under a path with spaces."""
import re
import shutil
import subprocess
import sys

import pytest
from support import REPO, need_program, read_folded

# -O0 keeps the build short. The flags of a make that runs these tests must not leak in.
BUILD = {"CFLAGS": "-O0", "MAKEFLAGS": None, "MAKELEVEL": None}


def git(directory, *arguments):
    command = [need_program("git"), "-c", f"safe.directory={directory}", "-C", directory,
               *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def names():
    if not (REPO / ".git").exists():
        pytest.skip("this is not a Git checkout")
    listed = git(REPO, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [name for name in listed.split("\0") if name and (REPO / name).exists()]


@pytest.fixture(scope="module")
def clone(stage, names):
    """Of the working tree, so that what is not yet committed is tested too."""
    origin, clone = stage.new_directory(), stage.new_directory() / "My Documents (2)" / "it's cst"
    for name in names:
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPO / name, origin / name, follow_symlinks=False)
    git(origin, "init")
    git(origin, "add", "--force", ".")
    git(origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid",
        "-c", "commit.gpgsign=false", "commit", "-m", "All")
    git(origin, "clone", "-c", "core.autocrlf=true", "-c", "core.symlinks=false",
        "-c", "core.fileMode=false", ".", clone)
    for name in names:
        (clone / name).chmod(0o644)
    return clone


def test_windows_can_hold_every_name(names):
    forbidden = re.compile(r'[<>:"\\|?*]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)([./]|$)',
                           re.IGNORECASE)
    assert [name for name in names if forbidden.search(name)] == []
    assert len({name.lower() for name in names}) == len(names)


def test_every_file_keeps_its_bytes(clone, names):
    assert [name for name in names
            if (clone / name).read_bytes() != (REPO / name).read_bytes()] == []


def test_the_capture_script_builds_and_samples(me, clone):
    output = me.dir / "my profile.folded"
    me.run("bash", clone / "labs/scripts/capture_sample_profile.sh", output, "0.5", "--",
           "compute", "--duration=5", "--quiet", "--output=/dev/null", env=BUILD, timeout=600)
    assert any("compute_worker" in stack for stack in read_folded(output))


def test_lab_1_runs(me, clone):
    me.run("make", "lab-1", "LAB_FLAGS=--quick --out 'my results'", cwd=clone, env=BUILD,
           timeout=600)
    assert list((clone / "my results").iterdir())


def test_foldstacks_runs(me, clone):
    data = clone / "tests/data/folding"
    result = me.run(sys.executable, clone / "labs/scripts/foldstacks.py",
                    data / "dtrace-keys.txt")
    assert result.stdout == (data / "dtrace-keys.folded").read_text()
