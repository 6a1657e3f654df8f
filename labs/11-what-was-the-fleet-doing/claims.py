"""Lab 11's claims. Each judges answers of /api/query."""

from collections.abc import Mapping

from labkit import margins
from labkit.lab import Verdict
from server import Json

Shares = Mapping[str, float]
NOTHING = {"samples": 0, "share": 0.0, "low": 0.0, "high": 1.0}
HOUR_SHARE = (55 * 0.20 + 5 * 0.55) / 60


def row(answer: Json, function: str, column: str = "self") -> Json:
    return next((dict(f[column]) for f in answer["functions"] if f["name"] == function), NOTHING)


def share(answer: Json, function: str) -> float:
    return float(row(answer, function)["share"])


def half_width(answer: Json, function: str) -> float:
    interval = row(answer, function)
    return float(interval["high"] - interval["low"]) / 2


def agrees(answer: Json, function: str, true: float) -> bool:
    return margins.share_agrees(share(answer, function), true, answer["samples"], at_least=0)


def light_is_enough(answer: Json, true: Shares) -> Verdict:
    worst = max(abs(share(answer, name) - true[name]) for name in true)
    return Verdict("light_is_enough", "One sample in 10 s from each machine finds every share.",
                   worst < 0.002 and all(agrees(answer, name, true[name]) for name in true),
                   f"Of {answer['samples']:,} simulated samples, the worst share is off by "
                   f"{100 * worst:.3f} points.")


def only_n_matters(light: Json, heavy: Json, small: Json) -> Verdict:
    """The server takes each interval from the spread between times, so they are not exact."""
    widths = [100 * half_width(answer, "checksum") for answer in (light, heavy, small)]
    holds = widths[0] > 0 and 0.5 < widths[1] / widths[0] < 2 and 5 < widths[2] / widths[0] < 20
    return Verdict("only_n_matters", "The error depends on the total of samples alone.", holds,
                   "The interval of checksum is ±{:.3f} points; ±{:.3f} with as many samples from "
                   "5 machines; ±{:.3f} with a hundredth as many.".format(*widths))


def named(answer: Json, true: Shares) -> int:
    """The samples that have one of the workload's own functions."""
    return sum(row(answer, name, "total")["samples"] for name in true)


def stripped_is_unnamed(answer: Json, true: Shares) -> Verdict:
    return Verdict("stripped_is_unnamed", "A stripped program gives samples, and no names.",
                   answer["samples"] > 0 and named(answer, true) == 0,
                   f"{named(answer, true)} of {answer['samples']} samples name its functions.")


def other_build_is_ignored(answer: Json, true: Shares) -> Verdict:
    return Verdict("other_build_is_ignored", "The same source, built again, names nothing.",
                   answer["samples"] > 0 and named(answer, true) == 0,
                   f"{named(answer, true)} of {answer['samples']} samples name its functions.")


def old_data_gains_names(before: Json, after: Json, true: Shares) -> Verdict:
    total = named(after, true)
    right = all(margins.share_agrees(row(after, name, "total")["samples"] / max(total, 1),
                                     true[name], total) for name in true)
    return Verdict("old_data_gains_names", "The right build names the samples already stored.",
                   right and after["samples"] == before["samples"] and total > after["samples"] / 2,
                   f"{total} of {after['samples']} samples name its functions, "
                   f"{'in' if right else 'but not in'} their true shares.")


def hour_hides_burst(hour: Json) -> Verdict:
    return Verdict("hour_hides_burst", "The hour's profile hardly shows the burst.",
                   agrees(hour, "json_parse", HOUR_SHARE),
                   f"json_parse has {share(hour, 'json_parse'):.1%} of the simulated hour.")


def server_finds_burst(hour: Json, begin: int, end: int) -> Verdict:
    """It may be off by a bucket at each end."""
    found = hour["regimes"]
    holds = (len(found) == 1 and found[0]["function"] == "json_parse"
             and abs(found[0]["share_inside"] - 0.55) < 0.01
             and abs(found[0]["from_ns"] / 1e9 - begin) <= 10
             and abs(found[0]["to_ns"] / 1e9 - end) <= 10)
    return Verdict("server_finds_burst", "With buckets of 10 s, the server points it out.", holds,
                   " ".join(f'It says: "{each["text"]}"' for each in found) or "It found nothing.")


def bucket_dilutes_burst(coarse: Json) -> Verdict:
    """`coarse` answers for the burst's own five minutes, which lie half in each of two buckets."""
    seconds = (coarse["to_ns"] - coarse["from_ns"]) / 1e9
    return Verdict("bucket_dilutes_burst", "Split between two 5-minute buckets, it is diluted.",
                   seconds == 600 and agrees(coarse, "json_parse", (0.55 + 0.20) / 2),
                   f"Asked for its 300 s, the server had to read {seconds:.0f} s, in which "
                   f"json_parse has {share(coarse, 'json_parse'):.1%}.")
