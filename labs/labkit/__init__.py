"""What the labs have in common: options, commands, predictions, tables, verdicts and plots."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CYCLELAB = ROOT / "labs" / "cyclelab" / "bin" / "cyclelab"


class LabError(Exception):
    """The lab could not measure. That differs from measuring something unexpected."""
