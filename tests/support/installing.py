"""What the quick and the slow tests of installing share."""
import os
import subprocess

from . import read_json

# A make that runs the tests must not pass its jobs or its variables on.
CLEAN = {name: value for name, value in os.environ.items()
         if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "PREFIX", "DESTDIR")}


def run(*argv, status=0):
    """Runs a step of the build as whoever owns the checkout, and gives all that it printed."""
    done = subprocess.run([str(word) for word in argv], env=CLEAN, text=True, timeout=900,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == status, done.stdout
    return done.stdout


def make(sources, *words, status=0):
    return run("make", "-C", sources, *words, status=status)


def files_under(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*")
                  if path.is_symlink() or not path.is_dir())


def check_triage(user, prefix):
    user.run(prefix / "bin/cst", "triage", "-o", "triage.json", "--",
             prefix / "libexec/cst/cyclelab", "service")
    assert read_json(user.dir / "triage.json")["findings"]


def check_lab(user, prefix):
    """Status 1 is a claim that a loaded machine contradicted, which is for the lab's own tests."""
    before = files_under(prefix)
    result = user.run(prefix / "bin/cst", "lab", "1", "--quick", status=None, timeout=180)
    assert result.returncode in (0, 1), result
    assert read_json(user.dir / "lab-results/lab-1/results.json")["verdicts"]
    assert files_under(prefix) == before
