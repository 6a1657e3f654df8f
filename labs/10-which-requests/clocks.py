"""Lab 10's last part: joins the gateway's own log, as it was written and with its clock moved."""

from pathlib import Path

import claims
from labkit import CST, console, program
from labkit.files import read_json
from labkit.lab import Lab
from task import quirk, read_ledger

SEED = 0  # which the exercise does not accept


def moved(log: Path, name: str, offset_ns: int) -> Path:
    header, *lines = log.read_text().splitlines()
    rows = [f"{thread},{int(begin) + offset_ns},{int(end) + offset_ns},{request}"
            for thread, begin, end, request in (line.split(",") for line in lines)]
    copy = log.with_name(name)
    copy.write_text("\n".join([header, *rows, ""]))
    return copy


def try_clocks(lab: Lab) -> float:
    """Returns the share of samples that join when the log is 20 ms late."""
    recording, log, table = (lab.directory / f"gateway.{end}" for end in ("cst", "log", "csv"))
    label, function = quirk(read_ledger(SEED))
    column, value = label.split("=")
    console.say(f"The gateway does not use cst.h. It logs its requests by the time of day. Here "
                f"only those with {label} call {function}.", "  ")
    lab.run(CST, "sample", "-o", recording, "--", program("gateway"), SEED, lab.directory)

    def join(path: Path) -> tuple[float, float]:
        result = path.with_suffix(".json")
        lab.run(CST, "report", recording, "--request-log", path, "--requests", table,
                "--by", column, "-o", result)
        report = read_json(result)
        return (claims.share_in_group(claims.groups_of(report), value, function),
                report["join"]["joined"]["share"])

    lab.conclude(claims.other_clock_converts(join(log)[0]))
    refusal = lab.run(CST, "report", recording, "--request-log",
                      moved(log, "1h-late.log", 3600 * 10**9), status=None)
    console.say(refusal.stderr.strip(), "    ")
    lab.conclude(claims.large_offset_refused(refusal.status))
    share, joined = join(moved(log, "20ms-late.log", 20 * 10**6))
    lab.conclude(claims.small_offset_misleads(share, joined))
    return joined
