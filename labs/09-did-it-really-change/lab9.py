"""Lab 9: measures how large chance is, and then tells real changes from it."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import chance  # noqa: E402
import claims  # noqa: E402
import picture  # noqa: E402
import runs  # noqa: E402
from claims import WATCHED  # noqa: E402
from labkit import CST, console  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from runs import Run  # noqa: E402
from task import EXERCISE  # noqa: E402

QUESTIONS = {
    "error": "16 times the samples divide the error by what?",
    "alarms": "Testing 26 unchanged functions at 5% each, how often does one seem changed?",
    "runs": "Can identical runs differ by more than their margins of error?",
    "slower": "Everything takes twice as long. What becomes of a share of 35%?",
}
# With less than this part of the planned samples, chance would now and then fail a claim.
ENOUGH = 0.75
MOST_ECHOES = 0.015  # about three standard errors
TOO_FEW = "The runs got too few samples to tell. Is the machine busy?"


def row(name: str, measured: str, truth: str) -> Comparison:
    return Comparison(name, QUESTIONS[name], measured, truth)


def length(lab: Lab, samples: int) -> str:
    return f"--ms={samples * 1000 // runs.rate(lab)}"


def got_enough(side: list[Run], planned: int) -> bool:
    return sum(len(run.samples) for run in side) >= ENOUGH * planned * len(side)


def introduce(lab: Lab) -> None:
    console.say("The kitchen runs 26 functions in random order, and counts its calls. chop takes "
                "35% of the time, stir 5%, and the others 2.5% each.")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    lab.predict_number("error", QUESTIONS["error"])
    lab.predict_number("alarms", QUESTIONS["alarms"], "%")
    lab.predict("runs", QUESTIONS["runs"], ["yes", "no"])
    lab.predict_number("slower", QUESTIONS["slower"], "%")


def one_run(lab: Lab) -> tuple[Run, list[Comparison]]:
    console.heading("One run, cut into many small profiles")
    run = runs.long_run(lab, 6000 if lab.quick or not lab.machine.perf_event else 16000)
    runs.quote(lab.run(CST, "report", lab.directory / "long" / "1.cst", "--top", 3).stdout)
    echoes = chance.echoes(run.samples)
    for claim in (claims.error_falls, claims.intervals_cover, claims.many_tests_alarm,
                  claims.shared_level_is_quiet):
        verdict = claim(run)
        if lab.machine.perf_event or echoes < MOST_ECHOES or claim is claims.many_tests_alarm:
            lab.conclude(verdict)
        else:
            lab.not_measured(verdict.name, verdict.claim, f"That needs independent samples, and "
                             f"{echoes:.0%} of the fallback's only repeat the one before, as on a "
                             f"busy machine. With these: {verdict.evidence}")
    errors, alarms = claims.typical_errors(run), claims.false_alarms(run, 0.05)
    return run, [row("error", f"{errors[4] / errors[64]:.1f}", "4"),
                 row("alarms", f"{sum(map(bool, alarms)) / len(alarms):.0%}",
                     "up to 74%; less with so few samples")]


def identical_runs(lab: Lab) -> tuple[list[Run], Comparison]:
    console.heading("Identical runs")
    console.say("--luck stands in for a hash seed or a memory layout: each process divides 40 "
                "points between chop and stir in its own way. The effect is far larger than most "
                "real ones, so that short runs show it.")
    samples = 400 if lab.quick else 600
    options = [length(lab, samples), "--luck"]
    sides = runs.repeat(lab, 6, {"monday": options, "tuesday": options})
    lucky = sides["monday"] + sides["tuesday"]
    if got_enough(lucky, samples):
        lab.conclude(claims.runs_differ(lucky))
    else:
        lab.not_measured(*claims.DIFFER, TOO_FEW)
    paths = [lab.directory / side / f"{number + 1}.cst"
             for side in sides for number in range(len(sides[side]))]
    ranked = sorted(zip((run.share(WATCHED) for run in lucky), paths))
    console.say("Here are two mistakes at once: picking the most unlike runs, and trusting the "
                "binomial.")
    runs.diff(lab, "picked", ranked[0][1], ranked[-1][1], "--allowance", 1, "--top", 2)
    console.say("Whole directories show their own spread. This verdict is wrong about once in 100.")
    runs.diff(lab, "identical", lab.directory / "monday", lab.directory / "tuesday", "--top", 2)
    return lucky, row("runs", f"{WATCHED} had {ranked[0][0]:.0%} to {ranked[-1][0]:.0%}", "yes")


def real_changes(lab: Lab) -> Comparison:
    console.heading("Two real changes")
    precise = lab.machine.perf_event and not lab.quick
    samples, shift = (1200, 10) if precise else (400, 30)
    sides = runs.repeat(lab, 8 if precise else 6, {
        "old": [length(lab, samples)], "shifted": [length(lab, samples), f"--shift={shift}"],
        "slower": [length(lab, 2 * samples)]})
    old = sides["old"]
    for name, claim, judge in (("shifted", claims.SHIFT, claims.finds_shift),
                               ("slower", claims.TOTAL, claims.total_moves)):
        result = runs.diff(lab, name, lab.directory / "old", lab.directory / name,
                           "-o", lab.directory / f"{name}.html")
        if got_enough(old, samples) and got_enough(sides[name], samples):
            lab.conclude(judge(result, old, sides[name]))
        else:
            lab.not_measured(*claim, TOO_FEW)
    true_share = claims.mean_share(sides["slower"], WATCHED)
    return row("slower", f"{claims.change_of(result, WATCHED)['after']:.1%}, and the total "
               f"{claims.growth(result):+.0%}", f"{true_share:.1%}")


def lab9(lab: Lab) -> None:
    introduce(lab)
    long, rows = one_run(lab)
    lucky, runs_row = identical_runs(lab)
    lab.compare([*rows, runs_row, real_changes(lab)])
    lab.picture("chance.png", "The size of chance",
                lambda pyplot: picture.draw(pyplot, long, lucky), picture.as_text(long, lucky))


if __name__ == "__main__":
    main(9, "did it really change?", lab9, EXERCISE)
