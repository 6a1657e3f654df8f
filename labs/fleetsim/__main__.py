"""python3 labs/fleetsim URL CASE: sends a simulated fleet's profiles to a server."""

import argparse
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from fleetsim import cases  # noqa: E402
from fleetsim.fleet import Fleet  # noqa: E402
from fleetsim.send import SendError, send  # noqa: E402


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"give a whole number from {least:,} to {most:,}")
        return int(text)
    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("fleetsim", description="Sends a simulated fleet's profiles "
                                     'to `cst serve`. All are labelled simulated="true".')
    add = parser.add_argument
    add("url", help="of a server on loopback")
    add("case", choices=["steady", "burst", "mystery"])
    add("--service", metavar="NAME", help="the label (the case's name)")
    add("--machines", type=whole(1, 100_000), default=5000, metavar="N", help="(5000)")
    add("--period-ms", type=whole(1, 3_600_000), default=10_000, metavar="MS",
        help="between one machine's samples (10000)")
    add("--senders", type=whole(1, 100_000), default=5, metavar="N",
        help="each uploads for its part of the machines (5)")
    add("--upload-seconds", type=whole(1, 3600), default=10, metavar="S",
        help="what one upload covers (10)")
    add("--burst-at", type=whole(0, 3300), metavar="S", help="seconds into the hour (1200)")
    add("--start", type=whole(1, 4_000_000_000), metavar="UNIX",
        help="when the case begins (so that it has just ended)")
    add("--seed", type=whole(1, 1_000_000), default=1, metavar="N", help="(1)")
    add("--json", action="store_true", help="print what was sent as JSON")
    options = parser.parse_args()
    if options.burst_at is not None and options.case != "burst":
        parser.error("--burst-at is for the case `burst`")
    if options.service is not None and not re.fullmatch(r"[\w-]+", options.service, re.ASCII):
        parser.error("--service takes letters, digits, _ and -")
    if options.machines * 1000 > 100_000 * options.period_ms:
        parser.error("that is over 100,000 samples a second: give fewer machines or more period")
    if options.case == "mystery" and min(options.senders, options.machines) < len(cases.REGIONS):
        parser.error(f"the mystery needs a sender in each of the {len(cases.REGIONS)} regions")
    return options


def case_of(options: argparse.Namespace) -> cases.Case:
    if options.case == "burst":
        return cases.burst() if options.burst_at is None else cases.burst(options.burst_at)
    return cases.steady() if options.case == "steady" else cases.mystery(options.seed)


def main() -> int:
    options = parse_options()
    fleet = Fleet(options.service or options.case, options.machines, options.period_ms,
                  min(options.senders, options.machines), options.upload_seconds, options.seed)
    try:
        sent = send(options.url, case_of(options), fleet, options.start)
    except SendError as error:
        print(f"fleetsim: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    if options.json:
        print(json.dumps({"version": 1, "simulated": True, "service": fleet.service,
                          "from": sent.begin, "to": sent.end, "uploads": sent.uploads,
                          "samples": sent.counts.total(),
                          "functions": dict(sorted(sent.counts.items()))}))
    else:
        print(f"Simulated {fleet.machines:,} machines: {sent.counts.total():,} samples in "
              f"{sent.uploads:,} uploads. To see them:\n  cst report --server {options.url} "
              f"--where service={fleet.service} --from @{sent.begin} --to @{sent.end}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
