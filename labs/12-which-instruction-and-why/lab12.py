"""Lab 12: finds the slow instruction of four loops and its cause, and counts what each fix buys."""

import shutil
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
import loops  # noqa: E402
import picture  # noqa: E402
from labkit import console  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from loops import KERNELS, Cost, Kernel, Loop  # noqa: E402
from task import EXERCISE  # noqa: E402

QUESTIONS = {
    "skid": "One load causes nearly all of chase's time. What share of the samples is on it?",
    "divide": "No division waits for another's result. What holds divide back?",
    "chain": "One multiplier could start a product in every cycle. What holds chain back?",
    "fix": "branch's fix runs more instructions. Is it faster or slower?",
}
# The code alone shows neither a miss nor a misprediction. Something has to count them.
COUNTED = ("dcache-miss", "branch-miss")


def row(name: str, measured: str, truth: str) -> Comparison:
    return Comparison(name, QUESTIONS[name], measured, truth)


def introduce(lab: Lab) -> None:
    console.say("Four loops of a few instructions each, from labs/cyclelab/causes.c. In each step:")
    for kernel in KERNELS:
        print(f"  {kernel.name:<7} {kernel.step}")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    lab.predict_number("skid", QUESTIONS["skid"], "%")
    for name in ("divide", "chain"):
        lab.predict(name, QUESTIONS[name], list(claims.CAUSES))
    lab.predict("fix", QUESTIONS["fix"], ["faster", "slower"])


def which_instruction(lab: Lab) -> Comparison:
    console.heading("Which instruction has the samples?")
    chase = loops.annotate(lab, KERNELS[0], why=False)
    print(f"\n{picture.listing(chase)}\n")
    lab.conclude(claims.samples_skid(chase))
    return row("skid", f"{chase.share(claims.guilty_load(chase)):.0%}", "nearly all of the delay")


def explain(lab: Lab, kernel: Kernel) -> Loop:
    loop = loops.annotate(lab, kernel, why=True)
    print(f"\n{picture.listing(loop)}\n")
    if loop.reason:
        console.say(loop.reason["evidence"], f"  {loop.reason['source'].capitalize()}: ")
    verdict = claims.cause_is_found(kernel, loop)
    if kernel.kind in COUNTED and not verdict.holds and not shutil.which("valgrind"):
        lab.not_measured(verdict.name, verdict.claim, "That takes a PMU's events or Valgrind, "
                         "which `make setup lab-12` installs. The fix below still tests the cause.")
    else:
        lab.conclude(verdict)
    print()
    return loop


def try_fixes(lab: Lab) -> dict[str, tuple[Cost, Cost]]:
    console.heading("Does removing the cause help?")
    costs = {kernel.name: loops.before_and_after(lab, kernel) for kernel in KERNELS}
    print(f"\nEach ran {loops.ROUNDS} times, and these are the fastest.")
    console.table(["loop", "fix", "CPU ms before", "after", "ns a step before", "after"],
                  [[kernel.name, kernel.fix,
                    *(f"{cost.cpu_ns / 1e6:.0f}" for cost in costs[kernel.name]),
                    *(f"{cost.step_ns:.2f}" for cost in costs[kernel.name])]
                   for kernel in KERNELS], cell_width=30)
    lab.conclude(claims.fixes_agree(costs))
    lab.conclude(claims.fixes_are_faster(costs))
    return costs


def body(lab: Lab) -> None:
    introduce(lab)
    rows = [which_instruction(lab)]
    console.heading("Why?")
    if not lab.machine.pmu and shutil.which("valgrind"):
        console.say("With no PMU here, each loop runs a second time, slowly, under Valgrind.")
    found = {kernel.name: explain(lab, kernel) for kernel in KERNELS}
    lab.details["reasons"] = {name: loop.reason for name, loop in found.items()}
    lab.picture("instructions.png", "Samples and blame", lambda pyplot: picture.draw(pyplot, found))
    for kernel in KERNELS:
        reason = found[kernel.name].reason
        if kernel.name in QUESTIONS:
            rows.append(row(kernel.name, f"{reason['kind']} ({reason['source']})" if reason
                            else "unexplained", kernel.kind))
    gain = claims.speedup(try_fixes(lab)["branch"])
    lab.compare([*rows, row("fix", f"{gain:.1f} times as fast", "faster")])


main(12, "which instruction, and why?", body, EXERCISE)
