"""Redis and Python as the distribution built them: whole stacks, enough samples, perf's shares."""
import math
import re
import time
from collections import Counter

import pytest

from support import need_program, share_of, standard_error
from support.real import (entry_points, not_whole, run_python, run_redis, sample_python,
                          sample_redis, whole_share)

SUBJECTS = pytest.mark.parametrize("sample", [sample_redis, sample_python], ids=["redis", "python"])
CLOCK_MONOTONIC_COARSE = 6  # its resolution is the kernel's tick


@SUBJECTS
def test_stacks_are_whole_and_samples_match_cpu_time(user, program, figure, sample):
    user.need_perf_event()
    run = sample(user, cpu_s=8)
    entries = entry_points(user, program)
    whole = whole_share(run.stacks, entries)
    samples = run.summary["samples"]
    figure("whole stacks", f"{whole:.2%} of {samples:,} ({run.summary['truncated']} truncated, "
           f"{run.summary['lost']} lost)")

    cpu_s, tolerance = run.user_s + run.system_s, 0.05
    if any(note.startswith("Not seen: the kernel,") for note in run.summary["notes"]):
        # The kernel knows CPU time exactly, but divides it between the modes by sampling at its
        # tick. User time alone therefore has a sampling error of its own.
        user_share = run.user_s / cpu_s
        ticks = cpu_s / time.clock_getres(CLOCK_MONOTONIC_COARSE)
        tolerance += 5 * standard_error(user_share, ticks) / user_share
        cpu_s = run.user_s
    ratio = samples / (cpu_s * run.summary["rate_hz"])
    figure("samples / (CPU time x rate)", f"{ratio:.3f} (allowed: 1 +- {tolerance:.2f})")

    assert whole >= 0.99, not_whole(run.stacks, entries).most_common(5)
    assert sum(run.stacks.values()) == samples
    assert abs(ratio - 1) <= tolerance


def perf_shares(script, threads):
    """The number of samples, and the share of each named function of the program itself.

    Functions of libraries are left out: many have aliases, among which tools choose differently."""
    samples, counts = 0, Counter()
    for block in script.strip().split("\n\n"):
        thread, *frames = block.strip().split("\n")
        if thread.strip() in threads:
            samples += 1
            counts.update({match[1] for frame in frames if (match := re.fullmatch(
                r"\s*[0-9a-f]+ (\w+) \(/usr/(?:local/)?bin/.*\)", frame))})
    return samples, {function: count / samples for function, count in counts.items()}


@pytest.mark.parametrize("sample, run_under", ids=["redis", "python"],
                         argvalues=[(sample_redis, run_redis), (sample_python, run_python)])
def test_shares_agree_with_perf(user, figure, sample, run_under):
    user.need_perf_event()
    perf = need_program("perf")
    # Each has a run of its own: side by side, one samples the other's timers being set whenever
    # the program wakes. perf's default of 8 KiB of stack would cut off callers.
    event, scope = ("cpu-clock", []) if user.is_root else ("cpu-clock:u", ["--user-callchains"])
    run = sample(user, cpu_s=5, event=event, options=["--native"])  # as perf sees Python
    run_under(user, 5, [perf, "record", "--no-bpf-event", "-e", event, *scope, "-F", 397,
                        "--call-graph", "dwarf,32768", "--"])
    script = user.run(perf, "script", "--no-inline", "-F", "comm,ip,sym,dso", timeout=300).stdout
    perf_samples, theirs = perf_shares(script, {stack[0] for stack in run.stacks})

    errors = {}
    for function, share in theirs.items():
        if 0.02 <= share <= 0.95:
            ours = share_of(run.stacks, function)
            errors[function] = abs(ours - share) / math.hypot(
                standard_error(share, perf_samples), standard_error(ours, run.summary["samples"]))
    assert len(errors) >= 5, theirs
    worst = max(errors, key=errors.get)
    figure("largest difference from perf",
           f"{errors[worst]:.1f} standard errors among {len(errors)} functions ({worst}: "
           f"{share_of(run.stacks, worst):.1%} against {theirs[worst]:.1%})")
    assert errors[worst] <= 5
