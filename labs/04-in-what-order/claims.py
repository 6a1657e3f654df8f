"""What chapter 4 claims, each as a test of the traces against the programs' own records."""

from collections import Counter

from labkit.console import plural
from labkit.lab import Verdict
from traces import STEPS, Gap, Trace


def listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:8])) + (", ..." if numbers[8:] else "") or "none"


def totals(counts: Counter[str]) -> str:
    return ", ".join(plural(counts[step], step) for step in STEPS)


def counts_are_equal(careful: Counter[str], hasty: Counter[str], commits: int) -> Verdict:
    return Verdict("counts_are_equal", "Counts cannot tell the two stores apart.",
                   careful == hasty == Counter(dict.fromkeys(STEPS, commits)),
                   f"Careful: {totals(careful)}. Hasty: {totals(hasty)}.")


def finds_the_early(trace: Trace) -> bool:
    return (not trace.lost and len(trace.commits()) == trace.truth["commits"]
            and trace.early() == trace.truth["early"])


def order_differs(careful: Trace, hasty: Trace) -> Verdict:
    return Verdict("order_reveals_the_fault", "The order can.",
                   finds_the_early(careful) and finds_the_early(hasty)
                   and bool(hasty.early()) and not careful.early(),
                   f"Commits acknowledged before their sync: {listed(careful.early())} when "
                   f"careful; {listed(hasty.early())} when hasty. The hasty store's own record "
                   f"says {listed(hasty.truth['early'])}.")


def filter_saves(whole: Trace, filtered: Trace) -> Verdict:
    wanted = [step for step in whole.steps if step != "debug"]
    return Verdict("filter_keeps_the_answer", "A filter shrinks the trace and keeps the answer.",
                   filtered.steps == wanted and finds_the_early(filtered)
                   and 10 * filtered.size_bytes < whole.size_bytes,
                   f"{len(whole.steps):,} events in {whole.size_bytes / 1000:,.0f} kB became "
                   f"{len(filtered.steps):,} in {filtered.size_bytes / 1000:,.0f} kB. Early "
                   f"commits in those: {listed(filtered.early())}.")


def losses_add_up(flood: Trace) -> Verdict:
    received, sent = len(flood.steps), flood.truth["sent"]
    return Verdict("losses_add_up", "The ring overflows, and received + lost = sent.",
                   flood.lost > 0 and received + flood.lost == sent,
                   f"{received:,} + {flood.lost:,} = {received + flood.lost:,}, and the program "
                   f"sent {sent:,}.")


def describe(gaps: list[Gap]) -> str:
    return "; ".join(f"{gap.count:,} after the first {gap.place:,}" for gap in gaps) or "none"


def gap_is_marked(flood: Trace) -> Verdict:
    holes = flood.holes()
    # Two reports of loss with no event between them make one hole.
    marked: Counter[int] = Counter()
    for gap in flood.gaps:
        marked[gap.place] += gap.count
    return Verdict("gap_is_marked", "The trace marks the place of the gap.",
                   bool(holes) and marked == Counter({hole.place: hole.count for hole in holes}),
                   f"The events' numbers skip {describe(holes)}. cst reports the loss of "
                   f"{describe(flood.gaps)}.")


def survivors(flood: Trace) -> str:
    return (f"Of {flood.truth['journal']:,} writes to the journal, {len(flood.steps):,} arrived; "
            f"{plural(flood.lost, 'event')} lost.")


KERNEL_FILTER = ("kernel_filter_spares_the_ring", "A filter in the kernel prevents the loss.")


def kernel_filter(flood: Trace) -> Verdict:
    return Verdict(*KERNEL_FILTER, not flood.lost and len(flood.steps) == flood.truth["journal"],
                   survivors(flood))


def late_filter(flood: Trace) -> Verdict:
    return Verdict("late_filter_does_not", "A filter on marks comes after the ring, and too late.",
                   flood.lost > 0 and len(flood.steps) < flood.truth["journal"], survivors(flood))
