"""Lab 8: accounts for a slow thread's time, and follows its wait to the cause."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
import picture  # noqa: E402
from accounts import Run, Stall, chain, of_server  # noqa: E402
from labkit import CST, console, program  # noqa: E402
from labkit.commands import Word, short_path  # noqa: E402
from labkit.files import read_folded, read_json, read_lines  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from task import EXERCISE  # noqa: E402

QUESTIONS = {
    "longest": "Which is off the CPU for longer, the slow server or a spare?",
    "asleep": "What share of its time does the server sleep?",
    "stack": "Whose code is on the sleeping server's stack?",
    "speedup": "By what factor does the fix raise requests a second?",
}


def introduce(lab: Lab) -> None:
    console.say("A shop's server needs a lock for each request of 1 ms. Every 300 ms, the saver "
                "takes that lock and keeps it while storage writes for 200 ms. Four spare threads "
                "have nothing to do. The fix is to copy the table, and write outside the lock.")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    lab.predict("longest", QUESTIONS["longest"], ["server", "spare"])
    lab.predict_number("asleep", QUESTIONS["asleep"], "%")
    lab.predict("stack", QUESTIONS["stack"], ["server", "saver", "storage"])
    lab.predict_number("speedup", QUESTIONS["speedup"], "times")


def shop(lab: Lab, *options: str) -> list[Word]:
    return [program("shop"), f"--saves={3 if lab.quick else 10}", *options]


def report(lab: Lab, finding: claims.Finding) -> None:
    if isinstance(finding, claims.Unseen):
        lab.not_measured(finding.name, finding.claim, finding.reason)
    else:
        lab.conclude(finding)


def profile(lab: Lab, name: str, mode: str, *options: str) -> Run:
    folded, summary, truth = (lab.directory / f"{name}.{end}"
                              for end in ("folded", "json", "truth.json"))
    lab.run(CST, "sample", mode, "-o", folded, "--summary", summary, "--",
            *shop(lab, *options, f"--truth={truth}"))
    notes = read_json(summary)["notes"]
    lab.details.setdefault("notes", {})[name] = notes
    return Run(read_folded(folded), read_json(truth),
               held_up=any(note.startswith("Lost:") and "held up" in note for note in notes))


def show_states(run: Run) -> None:
    console.table(["the server was", "by cst", "by its own clocks"],
                  [[state, f"{ms:,.0f} ms", f"{run.true_ms()[state]:,.0f} ms"]
                   for state, ms in run.server_ms().items() if ms or state != "unknown"])


def trace(lab: Lab) -> list[Stall]:
    """Shows the server's stall of which most is known, in cst's own words."""
    lines, text = lab.directory / "stalls.jsonl", lab.directory / "stalls.txt"
    lab.run(CST, "trace", "--stalls", "150ms", "-o", lines, "-o", text, "--", *shop(lab))
    stalls = [event for event in read_lines(lines) if event["event"] == "stall"]
    entries: list[list[str]] = []
    for line in text.read_text().splitlines():
        if entries and line.startswith(" " * 12):
            entries[-1].append(line)
        else:
            entries.append([line])
    own = [entry for entry in entries if entry[0].split()[1:2] == ["server"]]
    print("", *max(own, key=len, default=[]), "", sep="\n")
    console.say(f"The server had {console.plural(len(of_server(stalls)), 'long sleep')}. Every "
                f"thread's stalls are in {short_path(text)}", "  ")
    if not any(len(chain(stall)) > 1 for stall in of_server(stalls)):
        console.say("Without wakers the chain ends at the saver. Look in that file for a thread "
                    "whose sleep ends when the saver's does: a suspect, though no proof.", "  ")
    print()
    return stalls


def compare(lab: Lab, first: Run, before: Run, fixed: Run, stalls: list[Stall]) -> None:
    waits = [f"{name} {ms:,.0f} ms" for name, ms in first.threads_ms().items()
             if name in ("server", "spare-1")]
    stack: list[str] = next(filter(None, (stall["stack"] for stall in of_server(stalls))), [])
    own = [name for name in stack if name in ("server", "saver", "storage", "record_sale")]
    awake = 1 - before.true_share("asleep")
    results = {
        "longest": ("\n".join(waits),
                    f"the server, for {first.elapsed_ms - first.true_ms()['running']:,.0f} ms; a "
                    f"spare, for all {first.elapsed_ms:,.0f}"),
        "asleep": (f"{before.share('asleep'):.0%}", f"{before.true_share('asleep'):.0%}"),
        "stack": (" > ".join(own) or "not seen", "it locks in record_sale"),
        "speedup": (f"{fixed.rate / before.rate:.1f} times" if before.rate else "not seen",
                    f"{1 / awake:.1f} times, if only the lock's share changes"),
    }
    lab.compare([Comparison(name, QUESTIONS[name], *result) for name, result in results.items()])


def lab8(lab: Lab) -> None:
    introduce(lab)
    console.heading("1. Who waits?")
    first = profile(lab, "off-cpu", "--off-cpu")
    console.table(["thread", "off the CPU"],
                  [[name, f"{ms:,.0f} ms"] for name, ms in first.threads_ms().items()])
    report(lab, claims.idle_threads_lead(first))

    console.heading("2. Remove the spares, and account for the server's time")
    before = profile(lab, "no-spares", "--wall", "--no-spares")
    show_states(before)
    report(lab, claims.idle_threads_are_harmless(first, before))
    report(lab, claims.time_adds_up(before))

    console.heading("3. Who holds it up?")
    stalls = trace(lab)
    for claim in (claims.stack_names_victim, claims.saver_is_named, claims.wakers_reach_cause):
        report(lab, claim(stalls))

    console.heading("4. Write outside the lock")
    fixed = profile(lab, "fixed", "--wall", "--no-spares", "--fix")
    show_states(fixed)
    if fixed.true_share("runnable") > 0.25:
        console.say("The server is often runnable, so other programs want this machine's CPUs. "
                    "The next run's rival will make less difference than on a quiet one.", "  ")
    report(lab, claims.fix_ends_the_wait(before, fixed))

    console.heading("5. Fixed, but sharing one CPU with a rival")
    crowded = profile(lab, "rival", "--wall", "--no-spares", "--fix", "--rival")
    show_states(crowded)
    report(lab, claims.rival_makes_runnable(crowded))

    compare(lab, first, before, fixed, stalls)
    runs = {"before the fix": before, "fixed": fixed, "fixed, rival": crowded}
    lab.picture("waiting.png", "The server's time",
                lambda pyplot: picture.draw(pyplot, stalls, runs), picture.as_text(runs))


if __name__ == "__main__":
    main(8, "why is it waiting", lab8, EXERCISE)
