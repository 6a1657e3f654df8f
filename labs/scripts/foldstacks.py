#!/usr/bin/env python3
"""Runs scripts/foldstacks.py. A symbolic link would not survive a checkout on Windows."""
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    scripts = Path(__file__).resolve().parents[2] / "scripts"
    sys.path.insert(0, str(scripts))
    runpy.run_path(str(scripts / "foldstacks.py"), run_name="__main__")
