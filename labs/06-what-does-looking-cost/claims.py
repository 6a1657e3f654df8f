"""The claims of chapter 6. Each is a margin that should be above zero, and has a standard error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from costs import Estimate, Run, cost_of_one_ns, tool_cost_of_one_ns
from labkit.lab import Lab, Verdict

NEXT_TO_NOTHING = 0.05
CONFIRMED_BEYOND, CONTRADICTED_BEYOND = 2, 5  # standard errors
MOST_LOST = 0.1
DEEPER = "A sample of a deep stack costs more than one of a shallow stack."
PAYLOAD = "An event with a stack costs over twice as much as one without."


@dataclass(frozen=True)
class Claim:
    name: str
    text: str
    margin: Estimate
    evidence: str
    runs: Sequence[Run] = ()


def judge(lab: Lab, claim: Claim) -> None:
    margin, lost = claim.margin, max((run.lost_share for run in claim.runs), default=0)
    if margin.value > CONFIRMED_BEYOND * margin.error:
        lab.conclude(Verdict(claim.name, claim.text, True, claim.evidence))
    elif lost > MOST_LOST:
        lab.not_measured(claim.name, claim.text, f"{claim.evidence} But {lost:.0%} of a run's "
                         "records were lost, and a lost record costs less than a written one.")
    elif margin.value < -CONTRADICTED_BEYOND * margin.error:
        lab.conclude(Verdict(claim.name, claim.text, False, claim.evidence))
    else:
        lab.not_measured(claim.name, claim.text, f"{claim.evidence} The noise is too large to "
                         f"tell. Try a quieter machine{', or no --quick' if lab.quick else ''}.")


def within_next_to_nothing(run: Run) -> Estimate:
    return Estimate(NEXT_TO_NOTHING - abs(run.program.value), run.program.error)


def fair_test(control: Run) -> Claim:
    return Claim("fair_test", f"With no tool, the twins agree within {NEXT_TO_NOTHING:.0%}.",
                 within_next_to_nothing(control), f"They differ by {control.program.percent()}.")


def counting_is_cheap(run: Run) -> Claim:
    return Claim("counting_is_cheap", f"Counting changes the program's CPU time by under "
                 f"{NEXT_TO_NOTHING:.0%}.", within_next_to_nothing(run),
                 f"At {run.rate_hz:,.0f} faults a second it was {run.program.percent()}.")


def follows_rate(name: str, noun: str, runs: Sequence[Run]) -> Claim:
    """Proportion is tested loosely, since caches make a frequent record cheaper than a rare one."""
    low, high = runs[0], runs[-1]
    times = high.rate_hz / low.rate_hz if low.rate_hz else 0
    # A sampler that is starved or throttled does not reach the rate that was asked for.
    margin = high.program - low.program * 2 if times >= 4 else Estimate(0, math.inf)
    return Claim(name, f"Many times the {noun}s cost over twice as much.", margin,
                 f"{times:.0f} times the rate took the overhead from {low.program.percent()} to "
                 f"{high.program.percent()}. The fitted cost of one {noun} is "
                 f"{cost_of_one_ns(runs).microseconds()}.", runs)


def depth_costs(shallow: Run, deep: Run) -> Claim:
    return Claim("depth_costs", DEEPER, deep.each_ns - shallow.each_ns,
                 f"It cost {deep.each_ns.microseconds()} against {shallow.each_ns.microseconds()}.",
                 [shallow, deep])


def payload_costs(bare: Run, with_stack: Run) -> Claim:
    return Claim("payload_costs", PAYLOAD, with_stack.each_ns - bare.each_ns * 2,
                 f"It cost {with_stack.each_ns.microseconds()} against "
                 f"{bare.each_ns.microseconds()}.", [bare, with_stack])


def tool_pays_too(runs: Sequence[Run]) -> Claim:
    program, tool = cost_of_one_ns(runs), tool_cost_of_one_ns(runs)
    return Claim("tool_pays_too", "A mark costs the tool more than it costs the program.",
                 tool - program,
                 f"The tool paid {tool.microseconds()}, and the program {program.microseconds()}.",
                 runs)
