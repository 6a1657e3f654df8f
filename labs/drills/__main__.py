"""Builds the incident of a seed, and prints its program's path and its symptom."""
import argparse
import dataclasses
import json
import subprocess
import sys
from pathlib import Path

from drills import catalog
from drills.incident import draw
from drills.program import build


def main() -> None:
    parser = argparse.ArgumentParser(prog="drills", description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("directory", type=Path, help="where the sources and the program go")
    parser.add_argument("--kind", choices=(*catalog.KINDS, catalog.HEALTHY))
    parser.add_argument("--variant", help="a mechanism of that kind, or a healthy shape")
    parser.add_argument("--fixed", action="store_true", help="build it with the fault mended")
    parser.add_argument("--truth", type=Path, metavar="FILE", help="write the answer as JSON")
    options = parser.parse_args()
    try:
        incident = draw(options.seed, options.kind, options.variant)
        program = build(incident, options.directory, options.fixed)
        if options.truth:
            options.truth.write_text(json.dumps(dataclasses.asdict(incident), indent=2) + "\n")
    except (ValueError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"drills: {error}")
    print(program, incident.symptom, sep="\n")


if __name__ == "__main__":
    main()
