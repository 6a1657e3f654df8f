"""Lab 7: makes a profile lie in four ways, sets each lie beside the truth, and mends it."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
import measure  # noqa: E402
import picture  # noqa: E402
from labkit import console  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from picture import Point, Panel  # noqa: E402
from scenes import Scene, scenes_for  # noqa: E402
from task import EXERCISE  # noqa: E402

FAULT_ROUNDS = 500


def rounds_of(lab: Lab, scene: Scene) -> int:
    return FAULT_ROUNDS if scene.event == "page-faults" else 20 if lab.quick else 80


def why_unmeasured(lab: Lab) -> str:
    return f"It takes perf_event ({lab.machine.why_not('perf_event')})."


def profile_point(lab: Lab, scene: Scene, label: str, flags: str,
                  times: int = 1) -> tuple[measure.Profile, Point]:
    profile = measure.sample(lab, label, flags, scene.name, times * rounds_of(lab, scene))
    console.say(profile.heaviest, "    commonest stack: ")
    kind = "mended" if label == "mended" else "lie"
    return profile, Point(label, kind, profile.shares[scene.suspect], profile.samples)


def sample_scene(lab: Lab, scene: Scene) -> list[Point]:
    """The lie, the same with more samples, and the remedy; or as much as this machine allows."""
    if scene.needs_perf_event and not lab.machine.perf_event:
        return remedy_alone(lab, scene)
    first, first_point = profile_point(lab, scene, "lie", scene.lying)
    longer, longer_point = profile_point(lab, scene, "longer", scene.lying, times=4)
    mended, mended_point = profile_point(lab, scene, "mended", scene.mended)
    console.table(["step", "lie", "4 times longer", "mended", "truth"],
                  [[step, *(f"{run.shares[step]:.0%}" for run in (first, longer, mended)),
                    f"{true:.0%}"] for step, true in first.truth.items()])
    lab.conclude(claims.lie(scene, first, longer))
    lab.conclude(claims.warned(scene, first, mended))
    lab.conclude(claims.mended(scene, mended))
    return [first_point, longer_point, mended_point]


def remedy_alone(lab: Lab, scene: Scene) -> list[Point]:
    lab.not_measured(f"{scene.name}_lies", claims.LIE, why_unmeasured(lab))
    lab.not_measured(f"{scene.name}_warned", "cst warns of it.", why_unmeasured(lab))
    if scene.event == "page-faults":
        lab.not_measured(f"{scene.name}_mended", claims.MENDED.format(scene.remedy),
                         why_unmeasured(lab))
        return []
    mended, point = profile_point(lab, scene, "mended", scene.mended)
    lab.conclude(claims.mended(scene, mended))
    return [point]


def play(lab: Lab, scene: Scene) -> Panel:
    console.heading(scene.title)
    console.say(scene.story)
    points = sample_scene(lab, scene)
    counts = measure.count(lab, scene.event, scene.name, rounds_of(lab, scene))
    lab.conclude(claims.counted(scene, counts))
    return Panel(f"{scene.title}: {scene.suspect}", counts.truth[scene.suspect],
                 [*points, Point("count", "count", counts.saved)])


def lockstep_by_the_clock(lab: Lab) -> None:
    """The lie is shown and not judged: each context switch shifts the sampler's beat a little."""
    console.heading("Lockstep by the clock")
    console.say("Each round takes 10 ms, and the profiler samples 100 times a second.")
    if lab.machine.perf_event:
        exact = measure.sample(lab, "lie", "-e cpu-clock -F 100 --no-jitter", "clock", 40)
        console.say(exact.describe("update_world") + (
            " The two kept in step." if exact.misleads("update_world") else
            " The beat slipped in this run, as it does when other work interrupts the program."),
            "    ")
    rounds = 60 if lab.quick else 300
    jittered = measure.sample(lab, "mended", "-e cpu-clock -F 100", "clock", rounds)
    lab.conclude(claims.jitter(jittered))


def comparison(scene: Scene, panel: Panel) -> Comparison:
    measured = ", ".join(f"{point.label} {point.share:.0%}" for point in panel.points)
    return Comparison(scene.name, f"{scene.title}: share of {scene.suspect}", measured,
                      f"{panel.truth:.0%}")


def body(lab: Lab) -> None:
    scenes = scenes_for(lab.machine)
    console.say("In each of these services one function, the suspect, causes 60% of the cost. A "
                "share here is a function's total: it includes what the function calls.")
    if not lab.machine.perf_event:
        console.say("perf_event is denied here. cst samples with ptrace, which can tell only one "
                    "of the lies, the truncated stack. Of the others you will see the truth.")
    for scene in scenes:
        if lab.interactive:
            print()
            console.say(scene.story)
        lab.predict_number(scene.name, f"What share will the profile give {scene.suspect}?", "%")
    panels = []
    for scene in scenes:
        panels.append(play(lab, scene))
        if scene.name == "faults":
            lockstep_by_the_clock(lab)
    lab.compare([comparison(scene, panel) for scene, panel in zip(scenes, panels)])
    lab.picture("lies.png", "Each lie beside the truth",
                lambda pyplot: picture.draw(pyplot, panels), picture.as_text(panels))


main(7, "when does a profile lie?", body, EXERCISE)
