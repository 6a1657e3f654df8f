"""What chapter 3 claims, each as a test of the profiles against the job's own record."""

import math

from graph import Graph, left_to_right
from labkit import margins
from labkit.lab import Verdict
from night import INLINED, LEAF, CallPath, Night

FRAME_POINTERS = ("frame_pointers_find_callers", "Frame pointers give the true tree.")
EH_FRAME = ("eh_frame_finds_callers", "Without frame pointers, .eh_frame gives the true tree.")


def look_alike(one: Night, other: Night) -> bool:
    """No function's self share differs by more than chance allows."""
    def alike(function: str, share: float) -> bool:
        error = math.hypot(*(margins.standard_error(share, night.profile.total)
                             for night in (one, other)))
        return (abs(one.self_share(function) - other.self_share(function))
                <= max(0.03, margins.STANDARD_ERRORS * error))

    return all(alike(path[-1], one.true_self_share(path[-1])) for path in one.true_self())


def flat_profiles_agree(monday: Night, tuesday: Night) -> Verdict:
    leaf_leads = all(night.agrees(night.self_share(LEAF), night.true_self_share(LEAF))
                     and night.profile.leaves().most_common(1)[0][0] == LEAF
                     for night in (monday, tuesday))
    return Verdict("flat_profiles_agree", "A flat profile cannot tell the days apart.",
                   leaf_leads and look_alike(monday, tuesday)
                   and monday.true_culprit() != tuesday.true_culprit(),
                   f"{LEAF} has {monday.self_share(LEAF):.0%} on Monday and "
                   f"{tuesday.self_share(LEAF):.0%} on Tuesday.")


def stacks_find_the_caller(monday: Night, tuesday: Night) -> Verdict:
    def blame(night: Night) -> str:
        return f"{night.culprit()} ({night.share(night.culprit(), LEAF):.0%} of the run)"

    return Verdict("stacks_find_the_caller", "Stacks say whom to blame.",
                   all(night.culprit() == night.true_culprit()
                       and night.share(night.culprit(), LEAF) > 0 for night in (monday, tuesday)),
                   f"The costly calls of {LEAF} come from {blame(monday)} on Monday, and from "
                   f"{blame(tuesday)} on Tuesday.")


def self_is_not_total(night: Night) -> Verdict:
    return Verdict("self_is_not_total", "Self time is not total time.",
                   night.share("main") > 0.9 and night.self_share("main") < 0.03,
                   f"main is on the stack in {night.share('main'):.1%} of the samples, and running "
                   f"in {night.self_share('main'):.1%}.")


def compare_trees(night: Night, measured: dict[CallPath, float]) -> tuple[bool, str]:
    pairs = [(measured.get(path, 0), true) for path, true in night.true_tree().items()]
    worst = max(abs(share - true) for share, true in pairs)
    return (all(night.agrees(share, true) for share, true in pairs),
            f"Over {len(pairs)} call paths, the worst error is {100 * worst:.1f} points.")


def width_is_share(night: Night, graph: Graph) -> Verdict:
    widths = {path: box.width for path, box in graph.items()}
    right, evidence = compare_trees(night, widths)
    calls = night.calls()
    widest = max(calls, key=lambda step: widths.get(("main", step, LEAF), 0))
    return Verdict("width_is_share", "Width is share, not calls.",
                   right and calls[widest] == min(calls.values()),
                   f"{evidence} The widest {LEAF} stands for {calls[widest]} of "
                   f"{sum(calls.values())} calls.")


def left_is_not_earlier(night: Night, graph: Graph) -> Verdict:
    ran = night.order()
    drawn = left_to_right(graph, ran)
    return Verdict("left_is_not_earlier", "Left to right is not time.",
                   drawn == sorted(ran) and drawn[0] == ran[-1],
                   f"Drawn: {', '.join(drawn)}. Run: {', '.join(ran)}.")


def inlined_is_shown(graph: Graph) -> Verdict:
    box = graph.get(("main", "price_orders", INLINED))
    return Verdict("inlined_is_shown", "An inlined function gets a box.", bool(box and box.inlined),
                   f"{INLINED} has {box.width:.0%} of the width, and is "
                   f"{'' if box.inlined else 'not '}marked as inlined." if box
                   else f"There is no {INLINED} under price_orders.")


def tree_is_true(claim: tuple[str, str], night: Night) -> Verdict:
    measured = {path: night.share(*path) for path in night.true_tree()}
    return Verdict(*claim, *compare_trees(night, measured))
