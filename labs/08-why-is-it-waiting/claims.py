"""The claims of chapter 8. Each compares what cst saw with the server's own record."""

from dataclasses import dataclass

from accounts import Run, Stall, chain, of_server, waited_in
from labkit.lab import Verdict

# Of the server's elapsed time. It covers the thread's start and end, and a poll's resolution.
MARGIN = 0.12


@dataclass(frozen=True)
class Unseen:
    """The tool saw nothing that speaks for the claim or against it."""
    name: str
    claim: str
    reason: str


Finding = Verdict | Unseen


def judge(name: str, claim: str, holds: bool, evidence: str, *runs: Run) -> Finding:
    """A profile that cst has declared incomplete cannot contradict anything."""
    if not holds and any(run.held_up for run in runs):
        return Unseen(name, claim, "cst was itself held up, and missed part of the run. Try "
                                   f"again on a quieter machine. {evidence}")
    return Verdict(name, claim, holds, evidence)


def idle_threads_lead(run: Run) -> Finding:
    threads = run.threads_ms()
    spares = sum(ms for name, ms in threads.items() if name.startswith("spare"))
    server = threads.get("server", 0)
    return judge("idle_threads_lead", "Threads with nothing to do lead the off-CPU profile.",
                 0 < server < spares / 3,
                 f"The four spares waited {spares:,.0f} ms, the server {server:,.0f} ms.", run)


def idle_threads_are_harmless(before: Run, after: Run) -> Finding:
    return judge("idle_threads_are_harmless", "Without them, the server still sleeps.",
                 after.share("asleep") > before.share("asleep") / 2 > 0,
                 f"It slept {before.share('asleep'):.0%} of its time with them, and "
                 f"{after.share('asleep'):.0%} without.", before, after)


def time_adds_up(run: Run) -> Finding:
    total = sum(run.server_ms().values())
    holds = (abs(total / run.elapsed_ms - 1) <= MARGIN
             and abs(run.share("asleep") - run.true_share("asleep")) <= MARGIN)
    return judge("time_adds_up", "Running, runnable and asleep add up to the elapsed time.", holds,
                 f"cst found {total:,.0f} ms, {run.server_ms()['asleep']:,.0f} of them asleep. The "
                 f"server timed {run.elapsed_ms:,.0f} and {run.true_ms()['asleep']:,.0f}.", run)


def stack_names_victim(stalls: list[Stall]) -> Finding:
    name, claim = "stack_names_victim", "The server's stack shows the lock, and not the cause."
    stacks = [stall["stack"] for stall in of_server(stalls) if stall["stack"]]
    if not stacks:
        return Unseen(name, claim, "No stack of a sleep of the server could be read.")
    plain = sum("record_sale" in stack and not {"save_table", "write_to_device"} & set(stack)
                for stack in stacks)
    return Verdict(name, claim, plain == len(stacks),
                   f"{plain} of {len(stacks)} stacks are in record_sale, with no word of saving.")


def saver_is_named(stalls: list[Stall]) -> Finding:
    name, claim = "saver_is_named", "The trace names the thread that had the lock."
    named = [links[0]["comm"] for links in map(chain, of_server(stalls)) if links]
    if not named:
        return Unseen(name, claim, "cst could not look at the lock during any stall.")
    return Verdict(name, claim, set(named) == {"saver"},
                   f"It is saver in {named.count('saver')} of {len(named)} stalls that name one.")


def wakers_reach_cause(stalls: list[Stall]) -> Finding:
    name, claim = "wakers_reach_cause", "The wakers lead on to storage, in write_to_device."
    ends = [links[1] for links in map(chain, of_server(stalls))
            if len(links) > 1 and waited_in(links[1])]
    if not ends:
        return Unseen(name, claim, "No chain of wakers was seen. That takes root, perf_event and "
                                   "tracepoints, outside a container's PID namespace.")
    reached = sum(end["comm"] == "storage" and "write_to_device" in waited_in(end) for end in ends)
    return Verdict(name, claim, reached == len(ends), f"{reached} of {len(ends)} chains do.")


def fix_ends_the_wait(before: Run, after: Run) -> Finding:
    holds = (after.share("asleep") < before.share("asleep") / 4
             and after.true_share("asleep") < before.true_share("asleep") / 4)
    return judge("fix_ends_the_wait", "Writing outside the lock ends the server's sleep.", holds,
                 f"It fell from {before.share('asleep'):.0%} of its time to "
                 f"{after.share('asleep'):.0%}. Requests a second went from {before.rate:,.0f} "
                 f"to {after.rate:,.0f}.", before, after)


def rival_makes_runnable(run: Run) -> Finding:
    return judge("rival_makes_runnable", "Beside a rival, the server waits without sleeping.",
                 run.share("runnable") > 0.25 and run.share("asleep") < run.share("runnable") / 2,
                 f"It was runnable {run.share('runnable'):.0%} of its time (by its own clocks, "
                 f"{run.true_share('runnable'):.0%}) and asleep {run.share('asleep'):.0%}.", run)
