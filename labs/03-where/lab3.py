"""Lab 3: profiles a job whose call tree is known, without stacks and with, and reads the graph."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
from graph import Graph, draw_text, left_to_right, read_graph  # noqa: E402
from labkit import CST, commands, console, files, program  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from night import INLINED, LEAF, Night  # noqa: E402
from task import EXERCISE  # noqa: E402

DAYS = ("monday", "tuesday")


def introduce(lab: Lab) -> None:
    console.say(f"A shop's nightly job runs read_orders, price_orders and archive_orders, in that "
                f"order. They call {LEAF} 60, 12 and 3 times. On Tuesday {LEAF} takes as long as "
                f"on Monday, but for a different caller. The job times its own functions, and "
                f"every profile is checked against that record.")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    lab.predict("flat", "Will a table of the running function tell the days apart?", ["yes", "no"])
    lab.predict_number("main", "What share of the samples finds main itself running?", "%")
    lab.predict("left", "Which step will a flame graph put on the left?",
                ["read", "price", "archive"])
    lab.predict("inlined", f"{INLINED} is inlined. Will it be in the graph?", ["yes", "no"])


def sample(lab: Lab, name: str, day: str, *options: str | Path, build: str = "nightly") -> Night:
    folded, truth = lab.directory / f"{name}.folded", lab.directory / f"{name}.json"
    # The rate is perf_event's default, and is given so that ptrace uses it too.
    lab.run(CST, "sample", "-F", "1000", *options, "-o", folded, "--",
            program(build), day, "0.5" if lab.quick else "2", truth)
    return Night(files.read_folded(folded), files.read_json(truth)["steps"])


def without_stacks(lab: Lab) -> tuple[Night, Night]:
    console.heading("1. Flat profiles: only the running function")
    monday, tuesday = (sample(lab, f"{day}-flat", day, "--call-graph", "none") for day in DAYS)
    names = sorted({path[-1] for path in monday.true_self()}, key=monday.self_share, reverse=True)
    console.table(["self time", "Monday", "Tuesday"],
                  [[name, f"{monday.self_share(name):.1%}", f"{tuesday.self_share(name):.1%}"]
                   for name in names])
    lab.conclude(claims.flat_profiles_agree(monday, tuesday))
    return monday, tuesday


def with_stacks(lab: Lab) -> Night:
    console.heading("2. The same days, with stacks")
    monday, tuesday = (sample(lab, day, day, "-o", lab.directory / f"{day}.svg",
                              "-o", lab.directory / f"{day}.html") for day in DAYS)
    console.table(["total time", "Monday", "truth", "Tuesday", "truth"], [
        [" > ".join(path), *(f"{share:.1%}" for night in (monday, tuesday)
                             for share in (night.share(*path), night.true_tree()[path]))]
        for path in sorted(monday.true_tree())], cell_width=40)
    lab.conclude(claims.stacks_find_the_caller(monday, tuesday))
    lab.conclude(claims.self_is_not_total(monday))
    return monday


def read_the_graph(lab: Lab, monday: Night) -> Graph:
    console.heading("3. Reading the flame graph")
    graphs = {day: read_graph(lab.directory / f"{day}.svg") for day in DAYS}
    for day, graph in graphs.items():
        print(f"  The boxes of {day}.svg, from main down:\n{draw_text(graph)}\n")
    lab.conclude(claims.width_is_share(monday, graphs["monday"]))
    lab.conclude(claims.left_is_not_earlier(monday, graphs["monday"]))
    lab.conclude(claims.inlined_is_shown(graphs["monday"]))
    return graphs["monday"]


def unwind_both_ways(lab: Lab) -> None:
    console.heading("4. Two ways to find the callers")
    if lab.machine.perf_event:
        by_pointers = sample(lab, "fp", "monday", "--call-graph", "fp")
        lab.conclude(claims.tree_is_true(claims.FRAME_POINTERS, by_pointers))
    else:
        lab.not_measured(*claims.FRAME_POINTERS, "The kernel walks them only for perf_event, which "
                         "is denied here. This lab's stacks were copied with ptrace.")
    by_table = sample(lab, "dwarf", "monday", "--call-graph", "dwarf", build="nightly-nofp")
    lab.conclude(claims.tree_is_true(claims.EH_FRAME, by_table))


def compare(lab: Lab, flat: tuple[Night, Night], monday: Night, graph: Graph) -> None:
    def leaf_shares(shares: list[float]) -> str:
        return f"{LEAF} {shares[0]:.0%} and {shares[1]:.0%}"

    inlined = graph.get(("main", "price_orders", INLINED))
    lab.compare([
        Comparison("flat", "Does a flat profile tell the days apart?",
                   f"{'no' if claims.look_alike(*flat) else 'yes'}: "
                   f"{leaf_shares([night.self_share(LEAF) for night in flat])}",
                   f"{leaf_shares([night.true_self_share(LEAF) for night in flat])}, mostly for "
                   f"{flat[0].true_culprit()} and then {flat[1].true_culprit()}"),
        Comparison("main", "Self time of main", f"{monday.self_share('main'):.1%}",
                   "it only calls the steps"),
        Comparison("left", "The step on the left",
                   next(iter(left_to_right(graph, monday.order())), "none"),
                   f"{monday.order()[0]} ran first"),
        Comparison("inlined", f"Is {INLINED} in the graph?",
                   f"yes: {inlined.width:.1%}" if inlined else "no",
                   f"{monday.true_self_share(INLINED):.1%}")])


def lab3(lab: Lab) -> None:
    introduce(lab)
    flat = without_stacks(lab)
    monday = with_stacks(lab)
    graph = read_the_graph(lab, monday)
    unwind_both_ways(lab)
    compare(lab, flat, monday, graph)
    console.say(f"Now open {commands.short_path(lab.directory / 'monday.html')} in a browser. "
                "Press / "
                f"and search for {LEAF}, press i to invert the graph, and drag over the time "
                f"strip. Then compare tuesday.html. The .svg files are the same graphs.")


if __name__ == "__main__":
    main(3, "where?", lab3, EXERCISE)
