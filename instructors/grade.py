#!/usr/bin/env python3
"""Seeds from a roster, marks from a directory of hand-ins, and model solutions. See grading.md."""
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "labs"))
    from grading.command import main
    main()
