"""Says which labs will run on each machine of a room, in which form, and what would mend the rest.

Run it with a student's account: root may do more than the class will be allowed to.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "labs"))

from drills import DrillError  # noqa: E402
from drills.text import decode  # noqa: E402
from labkit import CST, console  # noqa: E402

PROBE = Path(__file__).with_name("room_probe.sh")
TIMEOUT_S = 60
HERE = "this machine"


@dataclass
class Report:
    host: str
    labs: dict[str, str] = field(default_factory=dict)  # the form in which each runs
    problems: list[str] = field(default_factory=list)   # these stop a class
    remarks: list[str] = field(default_factory=list)


def run_probe(host: str, cst: str, portable: bytes) -> str:
    """The probe's output. With `portable`, that is the cst which it tries."""
    command = ["sh", "-c", PROBE.read_text(encoding="utf-8"), "sh", "-" if portable else cst]
    if host != HERE:
        command = ["ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "--", host,
                   shlex.join(command)]
    done = subprocess.run(command, input=portable, capture_output=True, timeout=TIMEOUT_S)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        raise OSError(lines[-1] if lines else f"exit status {done.returncode}")
    return done.stdout.decode(errors="replace")


def interpret(host: str, output: str) -> Report:
    # A login script may have printed something first.
    facts, _, document = output.rpartition("\ndoctor\n")
    doctor = json.loads(document)
    report = Report(host, doctor["labs"])
    lacking = [line.split()[1] for line in facts.splitlines() if line.startswith("lacks ")]
    report.problems += [f"{name} is not installed" for name in lacking if name != "matplotlib"]
    report.problems += [f"{lab} cannot run" for lab, form in report.labs.items()
                        if form not in ("full", "fallback")]
    if "matplotlib" in lacking:
        report.remarks.append("matplotlib is not installed, so plots are drawn in text")
    if doctor["host"]["uid"] == 0:
        report.remarks.append("checked as root; a student may be allowed less")
    for name in ("perf_event", "ptrace_child", "ptrace_attach", "marks"):
        check = doctor["checks"][name]
        if not check["works"] and check["fix"]:
            report.remarks.append(f"{check['cause']}. {check['fix']} Risk: {check['risk']}")
    return report


def examine(host: str, cst: str, portable: bytes) -> Report:
    try:
        return interpret(host, run_probe(host, cst, portable))
    except subprocess.TimeoutExpired:
        return Report(host, problems=[f"not checked: no answer in {TIMEOUT_S} s"])
    except OSError as error:
        return Report(host, problems=[f"not checked: {error}"])
    except (ValueError, LookupError, TypeError):
        return Report(host, problems=["not checked: the answer was not that of `cst doctor`"])


def read_hosts(path: Path) -> list[str]:
    hosts = [word.strip('"') for line in decode(path.read_bytes()).splitlines()
             for word in line.partition("#")[0].replace(",", " ").replace(";", " ").split()]
    if not any(hosts):
        raise OSError(f"{path} names no host")
    return list(filter(None, hosts))


def print_reports(reports: list[Report]) -> None:
    def labs_in(report: Report, form: str) -> str:
        return " ".join(lab.removeprefix("lab-") for lab in report.labs
                        if report.labs[lab] == form) or "-"

    console.table(["machine", "ready", "labs in full", "labs on their fallback"],
                  [[report.host, "NO" if report.problems else "yes", labs_in(report, "full"),
                    labs_in(report, "fallback")] for report in reports], cell_width=32)
    hosts_of = defaultdict(list)
    for report in reports:
        for text in report.problems + report.remarks:
            hosts_of[text].append(report.host)
    for text, hosts in hosts_of.items():
        console.say(f"{', '.join(hosts)}: {text}", "  - ")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", nargs="*", help="reached with ssh (default: this machine)")
    parser.add_argument("--hosts", type=Path, metavar="FILE", help="a file of them, one to a line")
    parser.add_argument("--cst", metavar="PATH", help="where cst is on them (default: on the PATH)")
    parser.add_argument("--send", type=Path, metavar="FILE",
                        help="the result of `make portable`, for machines that have no cst yet")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args()
    try:
        hosts = options.host + (read_hosts(options.hosts) if options.hosts else [])
        portable = options.send.read_bytes() if options.send else b""
    except (OSError, DrillError) as error:
        parser.error(str(error))
    cst = options.cst or ("cst" if hosts else str(CST))
    with ThreadPoolExecutor(16) as pool:
        reports = list(pool.map(lambda host: examine(host, cst, portable),
                                dict.fromkeys(hosts or [HERE])))
    if options.json:
        print(json.dumps({"machines": [asdict(report) for report in reports]}, indent=2))
    else:
        print_reports(reports)
    return 1 if any(report.problems for report in reports) else 0


if __name__ == "__main__":
    sys.exit(main())
