"""Runs commands, and shows them in a form that can be pasted into a shell."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import LabError

Command = Sequence[str | Path]


def short_path(path: Path) -> str:
    """Relative to the working directory, if it is inside."""
    here = Path.cwd()
    return f"./{path.relative_to(here)}" if path.is_relative_to(here) else str(path)


def show(command: Command) -> None:
    words = [short_path(word) if isinstance(word, Path) else word for word in command]
    print(f"  $ {shlex.join(words)}", flush=True)


def run(command: Command, timeout_seconds: float = 120) -> str:
    """Returns the command's output. Any failure is a LabError with the command's own message."""
    name = Path(command[0]).name
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                errors="replace", timeout=timeout_seconds)
    except FileNotFoundError as error:
        raise LabError(f"{command[0]} is missing. Run `make`.") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LabError(f"cannot run {name}: {error}") from error
    if result.returncode != 0:
        raise LabError(f"{name} ended with status {result.returncode}:\n{result.stderr.rstrip()}")
    return result.stdout
