"""What the labs have in common: options, commands, predictions, tables, verdicts and plots."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CST = ROOT / "bin" / "cst"
CYCLELAB = ROOT / "labs" / "cyclelab" / "bin" / "cyclelab"


def program(name: str) -> Path:
    """The program that was built from a lab's NAME.c."""
    return ROOT / "bin" / f"lab-{name}"


class LabError(Exception):
    """The lab could not measure. That differs from measuring something unexpected."""
