"""The three questions, each put to all three models.

A model answers from its own measurements alone, as well as they allow. The answer is then graded
against the workload's record, by one rule for all three. Nothing here knows who ought to win.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from labkit.console import plural
from labkit.observe import Observation, Stall

MODELS = ("count", "sample", "trace")
QUESTIONS = {
    "cpu": "Where does the CPU time go?",
    "wait": "What did the slow requests wait for?",
    "fix": "Did the fix help, and by how much?",
}
POOL = "pool_acquire"  # the name that cyclelab gives to its waits, as a function and as a span

Value = TypeVar("Value")


@dataclass(frozen=True)
class Answer(Generic[Value]):
    text: str
    value: Value | None = None  # None: the measurements hold nothing of the kind asked for


@dataclass(frozen=True)
class Row:
    name: str
    truth: str
    answers: dict[str, str]
    grades: dict[str, str]  # "right", "wrong" or "blind"

    @property
    def winners(self) -> list[str]:
        return [model for model in MODELS if self.grades[model] == "right"]


def grade(name: str, truth: str, answers: dict[str, Answer[Value]],
          is_right: Callable[[Value], bool]) -> Row:
    def mark(value: Value | None) -> str:
        return "blind" if value is None else "right" if is_right(value) else "wrong"

    return Row(name, truth, {model: answer.text for model, answer in answers.items()},
               {model: mark(answer.value) for model, answer in answers.items()})


def ms(duration_ns: float, digits: int = 0) -> str:
    return f"{duration_ns / 1e6:,.{digits}f} ms"


def cpu_per_request_ns(run: Observation) -> float:
    """A count over a count: the kernel's CPU time, and the service's tally of its requests."""
    requests: int = run.truth["requests"]
    return run.count("task-clock") / requests


def true_cpu_change(before: Observation, after: Observation) -> float:
    return float(after.truth["cpu_per_request_ns"] / before.truth["cpu_per_request_ns"] - 1)


def longest_stall_ns(run: Observation) -> int:
    return max((stall.duration_ns for stall in run.stalls), default=0)


def share_is_right(run: Observation, function: str, share: float) -> bool:
    """Within 3 points, or five standard errors if a short run makes those wider."""
    true_share: float = run.truth["cpu_share"].get(function, 0)
    return abs(share - true_share) <= max(0.03, 5 * run.standard_error(true_share))


def length_error_ns(true_stall: Stall, found: list[Stall]) -> int:
    """How far off the best matching stall is; the whole length if there is none."""
    return min((abs(stall.duration_ns - true_stall.duration_ns) for stall in found
                if stall.overlaps(true_stall) and stall.kind == true_stall.kind),
               default=true_stall.duration_ns)


def is_lower_bound(part: Stall, true_stall: Stall) -> bool:
    return (part.at_least and part.kind == true_stall.kind and part.overlaps(true_stall)
            and part.duration_ns <= true_stall.duration_ns)


def stalls_are_right(run: Observation, found: list[Stall]) -> bool:
    """A tenth is allowed: on a busy machine a thread can lose its CPU between reading the clock and
    going to sleep, and then the two measure different things. Where the tracer itself was held up,
    it gives only a lower bound, and that has to be true."""
    truth = run.true_stalls()
    return len(found) == len(truth) > 0 and all(
        length_error_ns(stall, found) <= stall.duration_ns / 10
        or any(is_lower_bound(part, stall) for part in found) for stall in truth)


def pool_stalls(run: Observation) -> list[Stall]:
    return [stall for stall in run.stalls if stall.place == POOL]


def where_is_the_cpu(run: Observation) -> Row:
    true_shares: dict[str, float] = run.truth["cpu_share"]
    hottest = max(true_shares, key=lambda name: true_shares[name])
    top, share = next(iter(run.shares().items()))
    places = sorted({stall.place for stall in run.stalls if stall.place})
    answers: dict[str, Answer[tuple[str, float]]] = {
        "count": Answer(f"{run.count('task-clock') / 1e9:.2f} s of CPU in all, in no named place"),
        "sample": Answer(f"{top} {share:.1%} +-{196 * run.standard_error(share):.1f}, of "
                         f"{plural(len(run.samples), 'sample')}", (top, share)),
        "trace": Answer(f"names only waits: {', '.join(places) or 'none'}"),
    }
    return grade("cpu", f"{hottest} {true_shares[hottest]:.1%}", answers,
                 lambda value: value[0] == hottest and share_is_right(run, *value))


def describe_stalls(stalls: list[Stall]) -> str:
    if not stalls:
        return "no stalls"
    mean_ns = sum(stall.duration_ns for stall in stalls) / len(stalls)
    return f"{plural(len(stalls), 'stall')} of {ms(mean_ns, 1)}"


def what_was_the_wait(run: Observation) -> Row:
    true_ns = sum(stall.duration_ns for stall in run.true_stalls())
    in_pool = sum(POOL in sample.stack for sample in run.samples)
    sampled_ns = in_pool / len(run.samples) * run.count("task-clock")
    waited_ns: Counter[str] = Counter()
    for stall in run.stalls:
        waited_ns[stall.place or "no span"] += stall.duration_ns
    place, traced_ns = (waited_ns.most_common(1) or [("no span", 0)])[0]
    switches = run.counts.get("context-switches")
    answers: dict[str, Answer[tuple[str, float]]] = {
        "count": Answer("context switches not counted" if switches is None else
                        f"{switches:,} context switches, of unknown length"),
        "sample": Answer(f"{POOL} is in {in_pool:,} of {plural(len(run.samples), 'sample')}",
                         (POOL, sampled_ns) if in_pool else None),
        "trace": Answer(describe_stalls([stall for stall in run.stalls if stall.place == place])
                        + f" in {place}", (place, traced_ns) if traced_ns else None),
    }
    return grade("wait", f"{describe_stalls(run.true_stalls())} on the pool", answers,
                 lambda value: value[0] == POOL and abs(value[1] - true_ns) <= true_ns / 10)


def did_the_fix_help(before: Observation, after: Observation) -> Row:
    """Each answer is a relative change in what a request costs."""
    true_change = true_cpu_change(before, after)
    old_ns, new_ns = cpu_per_request_ns(before), cpu_per_request_ns(after)
    old_shares, new_shares = before.shares(), after.shares()
    fell, rose = next(iter(old_shares)), next(iter(new_shares))
    old_stall_ns, new_stall_ns = longest_stall_ns(before), longest_stall_ns(after)
    answers: dict[str, Answer[float]] = {
        "count": Answer(f"CPU per request {ms(old_ns, 2)} to {ms(new_ns, 2)}, "
                        f"{new_ns / old_ns - 1:+.1%}", new_ns / old_ns - 1),
        "sample": Answer("shares only: " + ", ".join(
            f"{name} {old_shares.get(name, 0):.0%} to {new_shares.get(name, 0):.0%}"
            for name in dict.fromkeys([fell, rose]))),
        "trace": Answer(f"longest stall {ms(old_stall_ns)} to {ms(new_stall_ns)}",
                        new_stall_ns / old_stall_ns - 1 if old_stall_ns else None),
    }
    # task-clock includes time that a hypervisor took from the guest, and the truth does not.
    return grade("fix", f"CPU per request {true_change:+.1%}", answers,
                 lambda change: abs(change - true_change) <= 0.10)
