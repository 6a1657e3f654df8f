"""The claims of chapter 10. Each sets the JSON of `cst report` against the workload's record."""

import math
from typing import Any

from labkit.lab import Verdict
from labkit.margins import STANDARD_ERRORS, share_agrees

Json = dict[str, Any]
Groups = dict[str, Json]


def groups_of(report: Json) -> Groups:
    """By the label's value. What fell in no request is left out."""
    return {value: group for group in report["groups"]
            for value in group["labels"].values() if value}


def spent_in(profile: Json, function: str, unit: str = "samples") -> int:
    return sum(row["total"][unit] for row in profile["functions"] if row["name"] == function)


def total_agrees(measured: float, true: float, samples: int | None, at_least: float) -> bool:
    chance = STANDARD_ERRORS / math.sqrt(samples) if samples else 0
    return measured > 0 and abs(measured / true - 1) <= at_least + chance


def slow_requests_wait(slow: Json) -> Verdict:
    requests = slow["requests"]
    elapsed = requests["count"] * requests["latency_ns"]["mean"]
    return Verdict("slow_requests_wait", "CPU time explains little of B's slowest requests.",
                   requests["cpu_ns"] < elapsed / 3,
                   f"These {requests['count']:,} took {elapsed / 1e6:,.0f} ms, and ran for "
                   f"{requests['cpu_ns'] / 1e6:,.0f}.")


def wait_names_backend(cpu: Json, wait: Json) -> Verdict:
    running, waiting = (spent_in(each, "wait_for_backend", "weight") / 1e6 for each in (cpu, wait))
    return Verdict("wait_names_backend", "Their waiting shows what their CPU profile hides.",
                   waiting > 3 * running,
                   f"wait_for_backend has {waiting:,.0f} ms of waiting and {running:,.0f} of CPU.")


def short_requests_add_up(arms: Groups, truth: Json, sees_kernel: bool) -> Verdict:
    """The truth includes system calls, so without the kernel's samples only shares compare."""
    samples = sum(arm["samples"] for arm in arms.values())
    total, true = sum(arm["weight"] for arm in arms.values()), truth["in_requests"]
    share = arms["B"]["weight"] / total
    true_share = truth["by_experiment"]["B"]["cpu_ns"] / true["cpu_ns"]
    holds = (samples < true["requests"] and share_agrees(share, true_share, samples)
             and (not sees_kernel or total_agrees(total, true["cpu_ns"], samples, 0.1)))
    return Verdict("short_requests_add_up", "Most requests get no sample, and the sums are right.",
                   holds, f"{true['requests']:,} requests got {samples:,} samples. B has "
                          f"{share:.1%} of them, and {true_share:.1%} of the true CPU time.")


def request_code_joins(everything: Json, arms: Groups) -> Verdict:
    taken = spent_in(everything, "json_parse")
    joined = sum(spent_in(arm, "json_parse") for arm in arms.values())
    share = everything["join"]["joined"]["share"]
    return Verdict("request_code_joins", "A request's own code joins, and the rest does not.",
                   joined >= 0.95 * taken > 0 and share < 1,
                   f"{joined:,} of {taken:,} samples in json_parse joined, and {share:.0%} of all.")


def arms_keep_their_code(arms: Groups) -> Verdict:
    own = spent_in(arms["A"], "rank_by_rules") + spent_in(arms["B"], "rank_by_model")
    stray = spent_in(arms["B"], "rank_by_rules") + spent_in(arms["A"], "rank_by_model")
    return Verdict("arms_keep_their_code", "Each arm's ranking function is found in that arm.",
                   stray < 0.05 * own, f"{own:,} samples are in its own, {stray} in the other.")


def diff_finds_ranking(diff: Json) -> Verdict:
    found = [row["name"] for row in diff["functions"]
             if row["significant"] and row["after"] > row["before"]]
    return Verdict("diff_finds_ranking", "A diff of the arms finds rank_by_model.",
                   diff["verdict"] == "different" and "rank_by_model" in found,
                   f"The verdict is {diff['verdict']}. Grown: {', '.join(found) or 'nothing'}.")


def bytes_agree(name: str, groups: Groups, true: dict[str, int]) -> Verdict:
    measured = {value: groups.get(value, {"weight": 0, "samples": 0}) for value in true}
    worst = max(abs(measured[value]["weight"] / true[value] - 1) for value in true)
    holds = all(total_agrees(group["weight"], true[value], group["samples"], 0.05)
                for value, group in measured.items())
    return Verdict(f"{name}_by_label", f"The same join divides {name} among the labels.", holds,
                   f"The worst is {worst:.1%} from the truth.")


def share_in_group(groups: Groups, value: str, function: str) -> float:
    everywhere = sum(spent_in(group, function) for group in groups.values())
    return spent_in(groups[value], function) / everywhere if everywhere else 0


def other_clock_converts(share: float) -> Verdict:
    return Verdict("other_clock_converts", "A log by the time of day joins.", share > 0.9,
                   f"{share:.0%} of the function's samples go to the requests that call it.")


def large_offset_refused(status: int) -> Verdict:
    return Verdict("large_offset_refused", "A log that is an hour off is refused.", status != 0,
                   f"cst ended with status {status}.")


def small_offset_misleads(share: float, joined: float) -> Verdict:
    return Verdict("small_offset_misleads", "A log that is slightly off joins well, and wrongly.",
                   joined > 0.7 and share < 0.7,
                   f"{joined:.0%} of all samples join, and {share:.0%} of the function's go to the "
                   "requests that call it.")
