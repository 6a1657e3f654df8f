"""Lab 4: a fault that only order reveals, what a filter saves, and a ring that overflows."""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
import picture  # noqa: E402
import traces  # noqa: E402
from labkit import console, program  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from task import EXERCISE  # noqa: E402
from traces import KERNEL, MARKS, Source, Trace  # noqa: E402

COMMITS = 200
DEBUG_LINES = 49  # for each commit


def introduce(lab: Lab, source: Source) -> None:
    console.say(f"A store makes {COMMITS} commits. It writes each, syncs it, and acknowledges it. "
                "A hasty version now and then acknowledges before it syncs.")
    if source is MARKS:
        print()
        console.say("Kernel tracepoints are not available here (`cst doctor` says why), so this "
                    "run traces the marks that the programs make with cst.h.")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    lab.predict("counts", "Will the counts of the two stores differ?", ["yes", "no"])
    lab.predict_number("filter", f"Add {DEBUG_LINES} debug lines to each commit. What share of the "
                       "events is left after filtering them out?", "%")
    lab.predict("full", "cst is stopped, and its ring fills. Does the program wait, or are events "
                "lost?", ["waits", "lost"])
    lab.predict("late", "Does a filter that drops 99% of the marks prevent that?", ["yes", "no"])


def compare_stores(lab: Lab, source: Source) -> tuple[dict[str, Trace], Comparison]:
    console.heading("1. Equal counts, different order")
    runs = {name: (program("journal"), name, COMMITS) for name in ("careful", "hasty")}
    counts = {name: traces.count(lab, name, run) for name, run in runs.items()
              if source is KERNEL}
    stores = {name: traces.record(lab, name, [*source.writes, *source.others], run)
              for name, run in runs.items()}
    if not counts:
        console.say("Marks have no counters, so the counts are the traces' lines, added up.", "  ")
        counts = {name: Counter(trace.steps) for name, trace in stores.items()}
    careful, hasty = counts.values()
    lab.conclude(claims.counts_are_equal(careful, hasty, COMMITS))
    lab.conclude(claims.order_differs(*stores.values()))
    same_work = len({trace.truth["commits"] for trace in stores.values()}) == 1
    return stores, Comparison("counts", "Do the counts differ?",
                              f"{yes_or_no(careful != hasty)}: {claims.totals(hasty)}",
                              f"{yes_or_no(not same_work)}: {COMMITS} commits each")


def yes_or_no(fact: bool) -> str:
    return "yes" if fact else "no"


def try_a_filter(lab: Lab, source: Source) -> Comparison:
    console.heading("2. What a filter saves")
    noisy = (program("journal"), "hasty", COMMITS, DEBUG_LINES)
    whole = traces.record(lab, "noisy", [*source.writes, *source.others], noisy)
    filtered = traces.record(lab, "filtered", [*source.writes, *source.no_debug, *source.others],
                             noisy)
    lab.conclude(claims.filter_saves(whole, filtered))
    steps = len(traces.STEPS) * whole.truth["commits"]
    return Comparison("filter", "Share of events left",
                      f"{len(filtered.steps) / max(len(whole.steps), 1):.1%}",
                      f"{steps / (steps + whole.truth['debug_lines']):.1%}")


def flood(lab: Lab, source: Source, filtered: bool) -> Trace:
    return traces.record(lab, f"flood-{source.name}{'-filtered' if filtered else ''}",
                         [*source.writes, *(source.no_debug if filtered else [])],
                         [program("flood"), *source.flood], freeze=True)


def overflow(lab: Lab, source: Source) -> tuple[Trace, Comparison]:
    console.heading("3. A ring that overflows")
    console.say("lab-flood sends numbered events. lab-freeze stops cst during a burst of them, as "
                "`kill -STOP` would.", "  ")
    trace = flood(lab, source, filtered=False)
    lab.conclude(claims.losses_add_up(trace))
    lab.conclude(claims.gap_is_marked(trace))
    sent = trace.truth["sent"]
    return trace, Comparison("full", "With the ring full", f"{trace.lost:,} lost",
                             f"{sent - len(trace.steps):,} of {sent:,} did not arrive")


def filter_the_flood(lab: Lab, source: Source) -> Comparison:
    console.heading("4. The same flood, filtered")
    if source is KERNEL:
        lab.conclude(claims.kernel_filter(flood(lab, KERNEL, filtered=True)))
    else:
        lab.not_measured(*claims.KERNEL_FILTER, "It needs tracepoints; root usually has them.")
    late = flood(lab, MARKS, filtered=True)
    lab.conclude(claims.late_filter(late))
    wanted = late.truth["journal"]
    return Comparison("late", "Does a filter on marks prevent the loss?",
                      f"{yes_or_no(not late.lost)}: {late.lost:,} lost",
                      f"{wanted - len(late.steps)} of {wanted} wanted marks did not arrive")


def lab4(lab: Lab) -> None:
    source = KERNEL if lab.machine.tracepoints else MARKS
    lab.details["source"] = source.name
    introduce(lab, source)
    stores, counts_row = compare_stores(lab, source)
    filter_row = try_a_filter(lab, source)
    overflowed, full_row = overflow(lab, source)
    floods = {source.name: overflowed}
    if source is KERNEL and not lab.quick:
        console.say("For the picture, the same with marks, whose ring drops the other end:", "  ")
        floods[MARKS.name] = flood(lab, MARKS, filtered=False)
    late_row = filter_the_flood(lab, source)
    lab.compare([counts_row, filter_row, full_row, late_row])
    lab.picture("order.png", "The order of the steps, and the gap",
                lambda pyplot: picture.draw(pyplot, stores, floods),
                picture.draw_text(stores, floods))


if __name__ == "__main__":
    main(4, "in what order?", lab4, EXERCISE)
